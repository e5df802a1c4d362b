package report_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
)

// The etcd type goes through the same suite in e2e/reports, with a real etcd.
func TestConformance(t *testing.T) {
	for name, open := range map[string]func(*testing.T) reporttest.Receiver{
		"file":               fileReceiver,
		"facter":             facterReceiver,
		"exec":               execReceiver,
		"webhook":            webhookReceiver,
		"foreman parameters": func(t *testing.T) reporttest.Receiver { return parametersReceiver(t, reporttest.NewForeman()) },
		"foreman facts": func(t *testing.T) reporttest.Receiver {
			return factsReceiver(t, reporttest.NewForeman(), completeFacts)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reporttest.Conform(t, open)
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func statementIn(path string) *readiness.Statement {
	data, _ := os.ReadFile(path)
	return reporttest.Document(data)
}

// breakableFolder is a link, which leads to no folder during an outage.
func breakableFolder(t *testing.T) (string, func(reporttest.Health)) {
	folder, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	set := func(h reporttest.Health) {
		target := folder
		if h == reporttest.Down {
			target = os.DevNull
		}
		must(t, os.Symlink(target, link+".new"))
		must(t, os.Rename(link+".new", link))
	}
	set(reporttest.Up)
	return link, set
}

func fileReceiver(t *testing.T) reporttest.Receiver {
	dir, set := breakableFolder(t)
	return reporttest.Receiver{
		Keys: fmt.Sprintf("type = 'file'\ndir = %q", dir), Set: set,
		Holds: func(role string) *readiness.Statement { return statementIn(filepath.Join(dir, role+".json")) },
	}
}

func facterReceiver(t *testing.T) reporttest.Receiver {
	dir, set := breakableFolder(t)
	return reporttest.Receiver{
		Keys: fmt.Sprintf("type = 'facter'\ndir = %q", dir), Set: set,
		Holds: func(role string) *readiness.Statement {
			var facts struct {
				Readyd struct {
					Roles map[string]struct{ JWS string }
				}
			}
			data, _ := os.ReadFile(filepath.Join(dir, "readyd.json"))
			_ = json.Unmarshal(data, &facts)
			return reporttest.Payload(facts.Readyd.Roles["role_"+role].JWS)
		},
	}
}

func execReceiver(t *testing.T) reporttest.Receiver {
	dir := t.TempDir()
	const script = `
[ -e down ] && { echo "$TOKEN"; echo "$0" >&2; exit 1; }
[ -e hung ] && { : >holding; sleep 3600; }
cat >new && mv new "$READYD_ROLE"`
	return reporttest.Receiver{
		Keys:  fmt.Sprintf("type = 'exec'\ndir = %q\ncommand = ['sh', '-c', %q, %[3]q]\nenv = { TOKEN = %[3]q }", dir, script, reporttest.Secret),
		Holds: func(role string) *readiness.Statement { return statementIn(filepath.Join(dir, role)) },
		Set: func(h reporttest.Health) {
			_ = os.Remove(filepath.Join(dir, "down"))
			must(t, os.WriteFile(filepath.Join(dir, []string{"up", "down", "hung"}[h]), nil, 0o600))
		},
		Holding: func() bool {
			_, err := os.Stat(filepath.Join(dir, "holding"))
			return err == nil
		},
	}
}

// webhookReceiver accepts only what the Standard Webhooks project's own library verifies.
func webhookReceiver(t *testing.T) reporttest.Receiver {
	library, err := standardwebhooks.NewWebhook("whsec_" + reporttest.Secret)
	must(t, err)
	var held sync.Map
	gate := reporttest.NewGate(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := library.Verify(body, r.Header); err != nil || r.Header.Get("X-Token") != reporttest.Secret || r.FormValue("key") != reporttest.Secret {
			t.Errorf("a bad request: %v, %v, %v", err, r.URL, r.Header)
			return
		}
		s := reporttest.Document(body)
		held.Store(s.Role, s)
		w.WriteHeader(http.StatusNoContent)
	}))
	return reporttest.Receiver{
		Keys: fmt.Sprintf("type = 'webhook'\nurl = '%s/%[2]s?key=%[2]s'\nsecret = 'whsec_%[2]s'\nheaders = { x-token = %[2]q }", gate.URL, reporttest.Secret),
		Set:  gate.Set, Holding: gate.Holding,
		Holds: func(role string) *readiness.Statement {
			found, _ := held.Load(role)
			s, _ := found.(*readiness.Statement)
			return s
		},
	}
}

func parametersReceiver(t *testing.T, f *reporttest.Foreman) reporttest.Receiver {
	gate := reporttest.NewGate(t, f)
	return reporttest.Receiver{
		Keys: fmt.Sprintf("type = 'foreman'\nurl = %q\nuser = 'readyd'\npassword = %q", gate.URL, reporttest.Secret),
		Set:  gate.Set, Holding: gate.Holding,
		Holds: func(role string) *readiness.Statement {
			parameters := f.Host(42).Parameters
			if s := reporttest.Payload(parameters["signed_readyd_"+role]); s != nil && parameters["readyd_"+role] == string(s.State)+":"+s.Deployment {
				return s
			}
			return nil
		},
	}
}

const completeFacts = `{"kernel":"Linux","os":{"name":"Debian","release":{"full":"12.11"}},"networking":{"fqdn":"db1.example.com"},
"serial":18446744073709551615,"puppetversion":"7.23.0","readyd":{"roles":{"role_gone":{"state":"ready"}}}}`

func factsReceiver(t *testing.T, f *reporttest.Foreman, facts string) reporttest.Receiver {
	r := parametersReceiver(t, f)
	r.Keys += fmt.Sprintf("\nvia = 'facts'\ncommand = ['echo', %q]", facts)
	r.Holds = func(role string) *readiness.Statement {
		return reporttest.Payload(f.Host(42).Facts["readyd::roles::role_"+role+"::jws"])
	}
	return r
}
