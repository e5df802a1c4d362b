package reporttest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// upload replaces the host's facts before it looks whether they make sense.
func (f *Foreman) upload(c call) (int, any) {
	name, _ := c.body["name"].(string)
	facts, ok := c.body["facts"].(object)
	if !ok || name == "" {
		return http.StatusInternalServerError, fault("Ungültige Fakten")
	}
	host := f.named(strings.ToLower(name))
	if host == nil {
		host = &ForemanHost{Name: strings.ToLower(name), Parameters: map[string]string{}}
		f.state.Hosts[1000+len(f.state.Hosts)] = host
	}
	if host.Build {
		return http.StatusUnprocessableEntity, object{"message": "ERF42-9911 [Foreman::Exception]: Host wird erstellt " + Secret}
	}
	delete(facts, "_type") // whatever it says, an unknown type means Puppet
	host.Facts = map[string]string{}
	for name, value := range facts {
		if members, _ := value.(object); len(members) <= 100 {
			flatten(host.Facts, name, value)
		}
	}
	excluded := regexp.MustCompile(`(^|::)(docker.*|cali.*|lo|tap.*|usb.*|vif.*|veth.*|en.*v.*)($|::)`)
	maps.DeleteFunc(host.Facts, func(name, _ string) bool { return excluded.MatchString(name) })
	if host.Facts["os::name"] == "" || host.Facts["os::release::full"] == "" {
		return http.StatusUnprocessableEntity, object{"message": "ERF42-3829 [Foreman::Exception]: kein Betriebssystem"}
	}
	return http.StatusCreated, object{"name": host.Name}
}

func flatten(into map[string]string, name string, value any) {
	members, nested := value.(object)
	if !nested {
		into[name] = fmt.Sprint(value)
	}
	for key, member := range members {
		flatten(into, name+"::"+key, member)
	}
}

func (f *Foreman) listFacts(c call) (int, any) {
	const perPage = 20
	page, _ := strconv.Atoi(c.URL.Query().Get("page"))
	shown := object{}
	for i, name := range slices.Sorted(maps.Keys(c.host.Facts)) {
		if i/perPage+1 == cmp.Or(page, 1) {
			shown[name] = c.host.Facts[name]
		}
	}
	return http.StatusOK, object{"subtotal": len(c.host.Facts), "per_page": perPage, "results": object{c.host.Name: shown}}
}
