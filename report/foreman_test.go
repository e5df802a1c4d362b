package report_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

type foremanState = reporttest.ForemanState

// sender drives one report by hand, with no runner to retry.
type sender struct {
	*report.Report
	t    *testing.T
	node *reporttest.Node
}

func newSender(t *testing.T, keys string) sender {
	t.Helper()
	reports, err := reporttest.Load(t, "[report.r]\n"+keys)
	must(t, err)
	t.Cleanup(reports[0].Sender.Close)
	return sender{reports[0], t, reporttest.NewNode(t)}
}

func (s sender) send(state readiness.State, roles ...string) error {
	var messages []report.Message
	for _, role := range roles {
		s.node.Set(role, state)
		messages = append(messages, s.node.Message(s.t, role, time.Minute))
	}
	return s.Sender.Send(s.t.Context(), messages)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), reporttest.Secret) {
		t.Fatalf("got the error %v, want one with %q and no secret", err, want)
	}
}

func requests(f *reporttest.Foreman) (all []string) {
	f.With(func(s *foremanState) { all = slices.Clone(s.Requests) })
	return all
}

func without(permission string) func(*foremanState) {
	return func(s *foremanState) {
		s.Permissions = slices.DeleteFunc(s.Permissions, func(p string) bool { return p == permission })
	}
}

func TestForemanHarmsNothingOnAnyPath(t *testing.T) {
	for _, c := range []struct {
		name, facts, keys string // with facts, it goes via facts
		prepare           func(*foremanState)
		want              string
	}{
		{name: "parameters"},
		{name: "a duplicate refused by validation", prepare: func(s *foremanState) { s.Race = 422 }},
		{name: "a duplicate refused by the database", prepare: func(s *foremanState) { s.Race = 500 }},
		{name: "a name in capitals", keys: "host = 'DB1.example.com'"},
		{name: "an unknown host", keys: "host = 'db9.example.com'", want: "has no host db9.example.com"},
		{name: "a name that reads as an id", keys: "host = '10-0-0-5.example.com'", want: "takes that name for another host"},
		{name: "a user in no organization", prepare: func(s *foremanState) { s.NoTaxonomies = true }, want: "organization and location"},
		{name: "the filters of the docs", prepare: func(s *foremanState) { s.HostFilter, s.ParameterFilter = reporttest.HostName, "readyd_" }},
		{name: "another host's filter", prepare: func(s *foremanState) { s.HostFilter = "bystander.example.com" }, want: "its filter for view_hosts"},
		{name: "only the right to edit parameters that exist", prepare: func(s *foremanState) {
			s.Permissions = []string{"view_hosts", "view_params", "edit_params"}
			s.Hosts[42].Parameters["readyd_docker"], s.Hosts[42].Parameters["signed_readyd_docker"] = "none", "none"
		}},
		{name: "a bad login", prepare: func(s *foremanState) { s.Token = "other" }, want: "refused the login"},
		{name: "no view_hosts", prepare: without("view_hosts"), want: "needs the permission view_hosts"},
		{name: "no edit_params", prepare: without("edit_params"), want: "needs the permission edit_params"},
		{name: "no create_params", prepare: without("create_params"), want: "needs the permission create_params"},
		{name: "404 from both", prepare: without("edit_hosts"), want: "lacks one of view_hosts, edit_hosts"},

		{name: "facts", facts: completeFacts},
		{name: "facts for an unknown host", facts: completeFacts, keys: "host = 'db9.example.com'", want: "has no host"},
		{name: "facts for a name that reads as an id", facts: completeFacts, keys: "host = '10-0-0-5.example.com'", want: "another host"},
		{name: "facts for the host that the file was copied from", facts: completeFacts, keys: "host = 'bystander.example.com'", want: "nor the node's name"},
		{name: "facts of a machine that only the agent knows by that name", facts: strings.Replace(completeFacts, "db1.example.com", "ip-10-0-0-5.internal", 1)},
		{name: "facts in build mode", facts: completeFacts, prepare: func(s *foremanState) { s.Hosts[42].Build = true }, want: "build mode"},
		{name: "facts with no upload_facts", facts: completeFacts, prepare: without("upload_facts"), want: "upload_facts"},
		{name: "facts with a bad login", facts: completeFacts, prepare: func(s *foremanState) { s.Token = "other" }, want: "refused the login"},
		{name: "facts with no release", facts: `{"os":{"name":"Debian"}}`, want: "lack os.name or os.release.full"},
		{name: "facts with no name", facts: `{"os":{"Name":"Debian","release":{"full":"12"}}}`, want: "lack os.name"},
		{name: "facts cut short", facts: completeFacts[:90], want: "did not print one JSON object"},
		{name: "facts after a warning", facts: "Warning: x\n" + completeFacts, want: "did not print one JSON object"},
		{name: "facts that are null", facts: "null", want: "lack os.name"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := reporttest.NewForeman()
			if c.prepare != nil {
				f.With(c.prepare)
			}
			before, bystander := f.Host(42), f.Host(10)
			r := parametersReceiver(t, f)
			if c.facts != "" {
				r = factsReceiver(t, f, c.facts)
			}
			err := newSender(t, r.Keys+"\n"+c.keys).send(readiness.Ready, "docker")
			if c.want != "" {
				wantError(t, err, c.want)
			} else if s := r.Holds("docker"); err != nil || s == nil || s.State != readiness.Ready {
				t.Errorf("got %v, and Foreman holds %+v", err, s)
			}
			after := f.Host(42)
			for name, value := range before.Facts {
				if after.Facts[name] != value {
					t.Errorf("the fact %s was lost", name)
				}
			}
			if after.Parameters["owner"] != "ops" || !reflect.DeepEqual(f.Host(10), bystander) {
				t.Errorf("a parameter or another host was changed: %+v, %+v", after, f.Host(10))
			}
			f.With(func(s *foremanState) {
				if len(s.Hosts) != 2 || len(s.Requests) > 6 {
					t.Errorf("%d hosts after %q", len(s.Hosts), s.Requests)
				}
			})
		})
	}
}

func TestForemanWritesTheProofFirstAndTheSearchFindsIt(t *testing.T) {
	f := reporttest.NewForeman()
	s := newSender(t, parametersReceiver(t, f).Keys)
	if s.Refresh != 15*time.Minute {
		t.Errorf("refresh is %s", s.Refresh)
	}
	must(t, s.send(readiness.Pending, "db"))
	first := len(requests(f))
	must(t, s.send(readiness.Ready, "db"))
	const parameters = "PUT /api/hosts/db1.example.com/parameters/"
	if got := requests(f)[first:]; !slices.Equal(got, []string{parameters + "signed_readyd_db 200", parameters + "readyd_db 200"}) {
		t.Errorf("the requests were %q", got)
	}
	for value, want := range map[string]int{"ready:v1": 1, "ready:v": 0, "pending:v1": 0} {
		var found struct{ Subtotal int }
		must(t, json.Unmarshal(ask(f, "GET", "/api/hosts?search="+url.QueryEscape(`params.readyd_db = "`+value+`"`), "", nil).Body.Bytes(), &found))
		if found.Subtotal != want {
			t.Errorf("%s finds %d hosts", value, found.Subtotal)
		}
	}
}

func TestForemanRetractsEvenIfTheProofIsRefused(t *testing.T) {
	f := reporttest.NewForeman()
	f.With(func(s *foremanState) { s.Hosts[42].Parameters["readyd_db"] = "ready:v0" })
	f.With(without("create_params"))
	s := newSender(t, parametersReceiver(t, f).Keys)
	for state, want := range []string{"ready:v0", "failed:v1"} {
		wantError(t, s.send([]readiness.State{readiness.Ready, readiness.Failed}[state], "db"), "create_params")
		if got := f.Host(42).Parameters["readyd_db"]; got != want {
			t.Errorf("the parameter is %q, want %q", got, want)
		}
	}
}

func TestForemanNoticesThatANumberLikeHostWasDeleted(t *testing.T) {
	f := reporttest.NewForeman()
	f.With(func(s *foremanState) { s.Hosts[42].Name = "10-0-0-5.example.com" })
	s := newSender(t, parametersReceiver(t, f).Keys+"\nhost = '10-0-0-5.example.com'")
	must(t, s.send(readiness.Pending, "db"))
	f.With(func(s *foremanState) { delete(s.Hosts, 42) })
	wantError(t, s.send(readiness.Ready, "db"), "another host")
	if got := f.Host(10).Parameters; len(got) != 1 {
		t.Errorf("host 10 has %v", got)
	}
}

func TestForemanTriesABadLoginOnceUntilThePasswordChanges(t *testing.T) {
	f, token := reporttest.NewForeman(), filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(token, []byte("wrong\n"), 0o600))
	s := newSender(t, fmt.Sprintf("type = 'foreman'\nurl = '%s/api/v2/'\nuser = 'readyd'\npassword = { file = %q }", reporttest.NewGate(t, f).URL, token))
	for range 40 {
		wantError(t, s.send(readiness.Ready, "db"), "refused the login")
	}
	if got := requests(f); len(got) != 1 {
		t.Errorf("the requests were %q", got)
	}
	must(t, os.WriteFile(token, []byte(reporttest.Secret+"\r\n"), 0o600))
	must(t, s.send(readiness.Ready, "db"))
}

func TestForemanClearsTheReadyOfARoleThatIsGone(t *testing.T) {
	f := reporttest.NewForeman()
	r := parametersReceiver(t, f)
	must(t, newSender(t, r.Keys).send(readiness.Ready, "gone"))
	f.With(func(s *foremanState) { s.Hosts[42].Parameters["readyd_motto"] = "ready:always" })
	n := reporttest.NewNode(t)
	n.Set("db", readiness.Ready)
	n.Configure(t, "[report.r]\n"+r.Keys)
	reporttest.Eventually(t, func() error {
		if !strings.Contains(n.Log(), "role:gone") {
			return errors.New("the log does not name the role")
		}
		return nil
	})
	r.Await(t, "db", readiness.Ready, "")
	if p := f.Host(42).Parameters; p["readyd_gone"] != "pending:v1" || p["signed_readyd_gone"] != "removed" || p["readyd_motto"] != "ready:always" {
		t.Errorf("the parameters are %v", p)
	}
}

func TestForemanGuessesNoHostWhenThereIsNoRole(t *testing.T) {
	f := reporttest.NewForeman()
	facts := newSender(t, factsReceiver(t, f, completeFacts).Keys)
	must(t, facts.send(readiness.Ready))
	for _, s := range []sender{facts, newSender(t, parametersReceiver(t, f).Keys)} {
		_, err := s.Sender.(publish.Sweeper).Sweep(t.Context(), func(string) bool { return false })
		wantError(t, err, "set host")
	}
	if got := requests(f); len(got) != 0 {
		t.Errorf("the requests were %q", got)
	}
}

func TestForemanKeepsTheFactsOfAThousandRoles(t *testing.T) {
	f := reporttest.NewForeman()
	roles := []string{"docker", "lo", "tap", "env", "calico"}
	for len(roles) < 1000 {
		roles = append(roles, fmt.Sprint("r", len(roles)))
	}
	must(t, newSender(t, factsReceiver(t, f, completeFacts).Keys).send(readiness.Ready, roles...))
	facts := f.Host(42).Facts
	for _, role := range roles {
		if facts["readyd::roles::role_"+role+"::state"] != "ready" {
			t.Fatalf("Foreman dropped the role %s", role)
		}
	}
	for name, want := range map[string]string{
		"serial": "18446744073709551615", "clientcert": reporttest.HostName, "clientversion": "7.23.0", "readyd::roles::role_gone::state": "",
	} {
		if facts[name] != want {
			t.Errorf("%s is %q, want %q", name, facts[name], want)
		}
	}
}

func TestForemanUploadsNothingIfPuppetFails(t *testing.T) {
	f := reporttest.NewForeman()
	keys := fmt.Sprintf("%s\nvia = 'facts'\ncommand = %q", parametersReceiver(t, f).Keys, "echo '"+completeFacts+"'; exit 1")
	wantError(t, newSender(t, keys).send(readiness.Ready, "db"), "cannot gather the facts")
	if got := requests(f); len(got) != 1 || !strings.HasPrefix(got[0], "GET") {
		t.Errorf("the requests were %q", got)
	}
}

func TestForemanIsNotMistakenForAnotherServer(t *testing.T) {
	gate := reporttest.NewGate(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>", reporttest.Secret) }))
	wantError(t, newSender(t, fmt.Sprintf("type = 'foreman'\nurl = %q\nuser = 'u'\npassword = 'p'", gate.URL)).send(readiness.Ready, "db"), "not that of Foreman's API")
}

func ask(f *reporttest.Foreman, method, path, body string, change func(*http.Request)) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.SetBasicAuth("readyd", reporttest.Secret)
	r.Header.Set("Content-Type", "application/json")
	if change != nil {
		change(r)
	}
	f.ServeHTTP(w, r)
	return w
}

// The tests above prove something only if a careless client would come to grief.
func TestTheStandInHasForemansTraps(t *testing.T) {
	const host = "/api/hosts/db1.example.com"
	f := reporttest.NewForeman()
	expect := func(status int, method, path, body string, change func(*http.Request)) string {
		t.Helper()
		w := ask(f, method, path, body, change)
		if w.Code != status {
			t.Errorf("%s %s gave %d, want %d", method, path, w.Code, status)
		}
		return w.Body.String()
	}
	check := func(trap string, sprung bool) {
		t.Helper()
		if !sprung {
			t.Errorf("missing: %s", trap)
		}
	}
	expect(415, "PUT", host+"/parameters/owner", "{}", func(r *http.Request) { r.Header.Del("Content-Type") })
	expect(400, "PUT", host+"/parameters/owner", "{", nil)
	expect(401, "GET", host, "", func(r *http.Request) { r.AddCookie(&http.Cookie{Name: "_session_id", Value: "expired"}) })
	expect(422, "POST", host+"/parameters", `{"parameter":{"name":"a.b","value":"","parameter_type":"string"}}`, nil)
	expect(200, "PUT", host+"/parameters/owner", `{"parameter":{"valu":"x"}}`, nil)
	check("unknown keys are dropped", f.Host(42).Parameters["owner"] == "ops")
	expect(200, "PUT", "/api/hosts/10-0-0-5.example.com/parameters/owner", `{"parameter":{"value":"<%= 1 %>"}}`, nil)
	check("a name is taken for an id, and ERB is run", f.Host(10).Parameters["owner"] == "RUBY WAS RUN")
	expect(200, "DELETE", host+"/parameters/", "", nil)
	check("an empty name deletes all", len(f.Host(42).Parameters) == 0)
	f.With(func(s *foremanState) { s.Inherited = map[string]string{"readyd_db": "ready:1"} })
	check("a search matches inherited values", strings.Contains(expect(200, "GET", `/api/hosts?search=params.readyd_db+%3D+"ready:1"`, "", nil), `"subtotal":2`))

	wide := map[string]int{}
	for i := range 101 {
		wide[fmt.Sprint(i)] = i
	}
	members, _ := json.Marshal(wide)
	expect(422, "POST", "/api/hosts/facts", fmt.Sprintf(`{"name":"db1.example.com","facts":{"_type":"x","a":{"docker":1,"engine":{"version":2},"b":%s},"wide":%[1]s}}`, members), nil)
	check("a refused upload replaces the facts, less the excluded and the wide", len(f.Host(42).Facts) == 101 && f.Host(42).Facts["a::b::7"] == "7")
	check("facts come 20 to a page", strings.Count(expect(200, "GET", host+"/facts", "", nil), "a::b::") == 20)
	expect(201, "POST", "/api/hosts/facts", `{"name":"typo","facts":`+completeFacts+`}`, nil)
	expect(200, "GET", "/api/hosts/typo", "", nil)

	badLogin := func(r *http.Request) { r.SetBasicAuth("readyd", "wrong") }
	for range 30 {
		expect(403, "POST", "/api/hosts/facts", "{}", badLogin)
	}
	expect(401, "GET", host, "", nil)
}
