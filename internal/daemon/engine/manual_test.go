package engine

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/BurntSushi/toml"
)

// countingRole is a role of the manual or the examples, with only its log and metric probes.
type countingRole struct {
	Trial string                    `toml:"trial,omitempty"`
	Probe map[string]map[string]any `toml:"probe"`
}

func countingRoles(t *testing.T) map[string]countingRole {
	pages, _ := filepath.Glob("../../../docs/*.md")
	examples, _ := filepath.Glob("../../../examples/*.toml")
	all := map[string]countingRole{}
	for _, path := range slices.Concat(pages, examples, []string{"../../../README.md"}) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		blocks := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(text, -1)
		if filepath.Ext(path) == ".toml" {
			blocks = [][][]byte{{nil, text}}
		}
		for i, block := range blocks {
			var file struct{ Role map[string]countingRole }
			if err := toml.Unmarshal(block[1], &file); err != nil {
				t.Fatal(path, err)
			}
			for name, role := range file.Role {
				for key, keys := range role.Probe {
					if keys["type"] != "log" && keys["type"] != "metric" {
						delete(role.Probe, key)
					}
				}
				if len(role.Probe) > 0 {
					all[fmt.Sprint(filepath.Base(path), " ", i, " ", name)] = role
				}
			}
		}
	}
	return all
}

// manualsShop is a stand-in for the service of the manual. It has one log for all its lines.
type manualsShop struct {
	log string

	mu        sync.Mutex
	started   time.Time
	good, bad int
}

func (s *manualsShop) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(w, "# TYPE http_requests counter\nprocess_start_time_seconds %d\n", s.started.Unix())
	for code, n := range map[int]int{200: s.good, 500: s.bad} {
		if n > 0 {
			fmt.Fprintf(w, "http_requests_total{code=\"%d\"} %d\n", code, n)
		}
	}
}

func (s *manualsShop) logs(r *rig, text string) {
	log, err := os.OpenFile(s.log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	r.must(err)
	defer log.Close()
	_, err = io.WriteString(log, text)
	r.must(err)
}

func (s *manualsShop) serves(r *rig, good, bad int) {
	s.mu.Lock()
	s.good, s.bad = s.good+good, s.bad+bad
	s.mu.Unlock()
	const line = `192.0.2.7 - - [01/Jan/2000:00:00:00 +0000] "GET / HTTP/1.1" %d 5 "-" "curl"` + "\n"
	s.logs(r, strings.Repeat(fmt.Sprintf(line, 200), good)+strings.Repeat(fmt.Sprintf(line, 500)+"ERROR no basket\n", bad))
}

// deploys serves a release for three minutes, while it is in the pool, with so many errors in 50 requests.
func (s *manualsShop) deploys(r *rig, id string, errors int) {
	r.prepare()
	r.sleep(100 * time.Millisecond)
	s.mu.Lock()
	s.started, s.good, s.bad = time.Now(), 0, 0
	s.mu.Unlock()
	s.logs(r, "shop "+id+" is listening\n")
	r.begin("web", id)
	for range 60 {
		r.Statements.NoteBalancer("web")
		r.sleep(3 * time.Second)
		if r.statement("web").Serving {
			s.serves(r, 50-errors, errors)
		}
	}
}

func TestTheManualsRolesPassASoundReleaseARollbackAndAQuietHour(t *testing.T) {
	t.Parallel()
	roles := countingRoles(t)
	if len(roles) < 3 {
		t.Fatalf("only these were found: %v", roles)
	}
	for name, role := range roles {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := &manualsShop{log: filepath.Join(dir, "shop.log")}
			server := httptest.NewServer(s) // outside the bubble, where waiting for the network stops no clock
			defer server.Close()
			for _, keys := range role.Probe {
				if keys["type"] == "metric" {
					keys["url"] = server.URL
				} else {
					keys["path"] = s.log
					delete(keys, "unit")
				}
				keys["timeout"] = 60
			}
			settings, err := toml.Marshal(map[string]any{"role": map[string]any{"web": role}})
			if err != nil {
				t.Fatal(err)
			}
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, dir, string(settings)+declare("web", "page"))
				defer func() { _ = r.Stop() }()
				s.deploys(r, "1", 0)
				r.expect("web", "ready")
				s.deploys(r, "2", 15)
				r.expect("web", "failed")
				s.deploys(r, "1", 0)
				sequence := r.expect("web", "ready").Sequence
				r.sleep(time.Hour)
				if later := r.expect("web", "ready"); !later.Since.Before(time.Now().Add(-time.Hour)) {
					t.Errorf("it left ready between statements %d and %d", sequence, later.Sequence)
				}
			})
		})
	}
}
