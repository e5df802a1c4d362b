package reporttest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

type object = map[string]any

// Foreman is a stand-in for the API of Foreman 3.13, written from its source.
// It has the real one's traps as well as its rules.
type Foreman struct {
	mu    sync.Mutex
	state ForemanState
	mux   *http.ServeMux
}

// ForemanState is what a [Foreman] knows.
type ForemanState struct {
	User, Token string
	Permissions []string
	// HostFilter, if set, is the search "name = HostFilter" on the user's permissions for
	// hosts, and ParameterFilter the search "name ~ ParameterFilter" on those for parameters.
	HostFilter, ParameterFilter string
	// NoTaxonomies means that the user is in no organization or location, and so sees no host.
	NoTaxonomies bool
	// TrustedHost is the name in a client certificate that may upload facts.
	TrustedHost string
	Hosts       map[int]*ForemanHost
	// Inherited has the parameters that every host gets from its group.
	Inherited map[string]string
	// Race, if not 0, has a rival create the next new parameter first. It is the
	// status that the loser gets: 422, or 500 from the database's index.
	Race int

	FailedLogins []time.Time
	// Requests has "METHOD PATH STATUS" for each request.
	Requests []string
}

// ForemanHost is one host's record.
type ForemanHost struct {
	Name       string
	Build      bool
	Parameters map[string]string
	// Facts are flattened with "::", and every leaf is text.
	Facts map[string]string
}

// NewForeman returns a Foreman with two hosts, number 10 and [HostName] as
// number 42, and a user "readyd" whose token is [Secret].
func NewForeman() *Foreman {
	f := &Foreman{mux: http.NewServeMux(), state: ForemanState{
		User: "readyd", Token: Secret,
		Permissions: []string{"view_hosts", "edit_hosts", "view_params", "create_params", "edit_params", "destroy_params", "upload_facts", "view_facts"},
		Hosts:       map[int]*ForemanHost{},
	}}
	for id, name := range map[int]string{10: "bystander.example.com", 42: HostName} {
		f.state.Hosts[id] = &ForemanHost{Name: name, Parameters: map[string]string{"owner": "ops"}, Facts: map[string]string{"kernel": "Linux", "os::name": "Debian"}}
	}
	f.route("GET /api/hosts", "view_hosts", f.search)
	f.route("GET /api/hosts/{host}", "view_hosts", f.show)
	f.route("GET /api/hosts/{host}/facts", "view_facts", f.listFacts)
	f.route("GET /api/hosts/{host}/parameters", "view_params", f.listParameters)
	f.route("GET /api/hosts/{host}/parameters/{name}", "view_params", f.parameter)
	f.route("PUT /api/hosts/{host}/parameters/{name}", "edit_params", f.update)
	f.route("POST /api/hosts/{host}/parameters", "create_params", f.create)
	f.route("DELETE /api/hosts/{host}/parameters/{name...}", "destroy_params", f.destroy)
	f.route("POST /api/hosts/facts", "upload_facts", f.upload)
	return f
}

// With lets a test read or change the state.
func (f *Foreman) With(use func(*ForemanState)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	use(&f.state)
}

// Host returns a copy of a host's record.
func (f *Foreman) Host(id int) (h ForemanHost) {
	f.With(func(s *ForemanState) {
		h = *s.Hosts[id]
		h.Parameters, h.Facts = maps.Clone(h.Parameters), maps.Clone(h.Facts)
	})
	return h
}

func (f *Foreman) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.mux.ServeHTTP(w, r) }

// call is a request that has passed the checks common to all routes.
type call struct {
	*http.Request
	host *ForemanHost
	body object
}

func (f *Foreman) route(pattern, permission string, handle func(call) (int, any)) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		status, reply := f.admit(r, permission, handle)
		f.state.Requests = append(f.state.Requests, fmt.Sprint(r.Method, " ", r.URL.Path, " ", status))
		http.SetCookie(w, &http.Cookie{Name: "_session_id", Value: "expired"})
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply)
	})
}

// fault words its message in German, since the real ones are translated too.
func fault(message string) object { return object{"error": object{"message": message + " " + Secret}} }

func forbidden(permissions ...string) (int, any) {
	return http.StatusForbidden, object{"error": object{"message": "Zugriff verweigert", "missing_permissions": append([]string{}, permissions...)}}
}

func (f *Foreman) may(permission string) bool {
	return slices.Contains(f.state.Permissions, permission)
}

func (f *Foreman) admit(r *http.Request, permission string, handle func(call) (int, any)) (int, any) {
	s, c := &f.state, call{Request: r}
	upload := permission == "upload_facts"
	trusted := upload && r.TLS != nil && len(r.TLS.VerifiedChains) > 0 && r.TLS.PeerCertificates[0].Subject.CommonName == s.TrustedHost
	s.FailedLogins = slices.DeleteFunc(s.FailedLogins, func(at time.Time) bool { return time.Since(at) > 5*time.Minute })
	user, token, _ := r.BasicAuth()
	switch {
	case trusted:
	case len(s.FailedLogins) >= 30:
		return http.StatusUnauthorized, fault("Zu viele Versuche")
	case len(r.Cookies()) > 0: // a session outranks Basic
		return http.StatusUnauthorized, fault("Sitzung abgelaufen")
	case user != s.User || token != s.Token:
		s.FailedLogins = append(s.FailedLogins, time.Now())
		if upload {
			return forbidden()
		}
		return http.StatusUnauthorized, fault("Anmeldung fehlgeschlagen")
	case !f.may(permission):
		return forbidden(permission)
	case upload && !f.may("edit_hosts"):
		return forbidden("edit_hosts")
	}
	if r.Method == http.MethodPut || r.Method == http.MethodPost {
		if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
			return http.StatusUnsupportedMediaType, fault("Medientyp")
		}
		decoder := json.NewDecoder(io.LimitReader(r.Body, 64<<20))
		decoder.UseNumber()
		if decoder.Decode(&c.body) != nil {
			return http.StatusBadRequest, object{"status": 400, "error": "Fehlerhaftes JSON"}
		}
	}
	if name := r.PathValue("host"); name != "" {
		// A host that the user may not see or edit looks like one that is not there.
		needed := map[bool]string{true: "edit_hosts", false: "view_hosts"}[r.Method == http.MethodPost]
		c.host = f.find(name)
		if c.host == nil || !f.may(needed) || !f.sees(c.host) {
			return http.StatusNotFound, fault("Host nicht gefunden")
		}
	}
	return handle(c)
}

func (f *Foreman) sees(h *ForemanHost) bool {
	return !f.state.NoTaxonomies && (f.state.HostFilter == "" || f.state.HostFilter == h.Name)
}

func (f *Foreman) named(name string) *ForemanHost {
	for _, h := range f.state.Hosts {
		if h.Name == name {
			return h
		}
	}
	return nil
}

// find takes an unknown name that begins with digits and a hyphen for an id.
func (f *Foreman) find(name string) *ForemanHost {
	if h := f.named(name); h != nil {
		return h
	}
	digits, _, _ := strings.Cut(name, "-")
	id, _ := strconv.Atoi(digits)
	return f.state.Hosts[id]
}

func (f *Foreman) show(c call) (int, any) {
	parameters := []object{}
	for _, name := range slices.Sorted(maps.Keys(c.host.Parameters)) {
		if f.may("view_params") && f.covers(name) {
			parameters = append(parameters, object{"name": name, "value": c.host.Parameters[name]})
		}
	}
	return http.StatusOK, object{"name": c.host.Name, "certname": c.host.Name, "parameters": parameters}
}

// search knows only params.NAME = "VALUE", which compares the whole value.
func (f *Foreman) search(c call) (int, any) {
	m := regexp.MustCompile(`^params\.([^. ]+) = "(.*)"$`).FindStringSubmatch(c.URL.Query().Get("search"))
	if m == nil {
		return http.StatusBadRequest, fault("Suche")
	}
	results := []object{}
	for _, h := range f.state.Hosts {
		value, own := h.Parameters[m[1]]
		if inherited, ok := f.state.Inherited[m[1]]; f.sees(h) && (own && value == m[2] || !own && ok && inherited == m[2]) {
			results = append(results, object{"name": h.Name})
		}
	}
	return http.StatusOK, object{"subtotal": len(results), "results": results}
}
