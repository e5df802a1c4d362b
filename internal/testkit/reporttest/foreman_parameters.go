package reporttest

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// OpenForm opens a host's edit form. Saving it writes back every parameter that it shows.
func (f *Foreman) OpenForm(id int) (save func()) {
	shown := f.Host(id).Parameters
	return func() { f.With(func(s *ForemanState) { maps.Copy(s.Hosts[id].Parameters, shown) }) }
}

func (f *Foreman) covers(parameter string) bool {
	return strings.Contains(parameter, f.state.ParameterFilter)
}

// listParameters gives 20 to a page unless asked for more, and knows only the search name ~ PART.
func (f *Foreman) listParameters(c call) (int, any) {
	query := c.URL.Query()
	part, known := strings.CutPrefix(query.Get("search"), "name ~ ")
	if !known && part != "" {
		return http.StatusBadRequest, fault("Suche")
	}
	perPage, err := strconv.Atoi(query.Get("per_page"))
	if err != nil {
		perPage = 20
	}
	results := []object{}
	for _, name := range slices.Sorted(maps.Keys(c.host.Parameters)) {
		if f.covers(name) && strings.Contains(name, part) {
			results = append(results, object{"name": name, "value": c.host.Parameters[name]})
		}
	}
	return http.StatusOK, object{"subtotal": len(results), "results": results[:min(perPage, len(results))]}
}

func invalid(field string) (int, any) {
	return http.StatusUnprocessableEntity, object{"error": object{"errors": object{field: []string{"ist ungültig"}}, "full_messages": []string{Secret}}}
}

// store keeps a value as a template would render it.
func (c call) store(name string) {
	fields, _ := c.body["parameter"].(object)
	if value, ok := fields["value"].(string); ok { // other keys are dropped silently
		c.host.Parameters[name] = regexp.MustCompile(`<%.*?%>`).ReplaceAllString(value, "RUBY WAS RUN")
	}
}

func (f *Foreman) parameter(c call) (int, any) {
	name := c.PathValue("name")
	value, ok := c.host.Parameters[name]
	if !ok || !f.covers(name) {
		return http.StatusNotFound, fault("Parameter nicht gefunden")
	}
	return http.StatusOK, object{"name": name, "value": value}
}

func (f *Foreman) update(c call) (int, any) {
	name := c.PathValue("name")
	if _, ok := c.host.Parameters[name]; ok && f.covers(name) {
		c.store(name)
	}
	return f.parameter(c)
}

func (f *Foreman) create(c call) (int, any) {
	fields, _ := c.body["parameter"].(object)
	name, _ := fields["name"].(string)
	if !f.covers(name) {
		return forbidden("create_params")
	}
	if race := f.state.Race; race != 0 {
		f.state.Race, c.host.Parameters[name] = 0, "the rival's"
		if race == http.StatusInternalServerError {
			return race, fault("PG::UniqueViolation")
		}
	}
	if _, taken := c.host.Parameters[name]; taken || name == "" || strings.ContainsAny(name, ". ") {
		return invalid("name")
	}
	if fields["parameter_type"] != "string" {
		return invalid("parameter_type")
	}
	c.host.Parameters[name] = ""
	c.store(name)
	return http.StatusCreated, object{"name": name, "value": c.host.Parameters[name]}
}

func (f *Foreman) destroy(c call) (int, any) {
	name := c.PathValue("name")
	maps.DeleteFunc(c.host.Parameters, func(other, _ string) bool { return name == "" || name == other })
	return http.StatusOK, object{}
}
