//go:build e2e

package services

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// sight is a probe's keys, what they give without negate and with it, and part of the cause.
type sight struct {
	keys     string
	outcomes [2]readiness.Result
	cause    string
}

func works(keys string) sight {
	return sight{keys, [2]readiness.Result{readiness.Pass, readiness.Fail}, ""}
}

func clearlyNot(keys, cause string) sight {
	return sight{keys, [2]readiness.Result{readiness.Fail, readiness.Pass}, cause}
}

func broken(keys, cause string) sight {
	return sight{keys, [2]readiness.Result{readiness.Fail, readiness.Unknown}, cause}
}

func cannotTell(keys, cause string) sight {
	return sight{keys, [2]readiness.Result{readiness.Unknown, readiness.Unknown}, cause}
}

// sees tries all the sights in one `readyd check` for the deployment 1.4.2. Each
// starts with the common keys.
func (s *sandbox) sees(t *testing.T, common string, sights ...sight) {
	t.Helper()
	s.seesThrough(t, "", common, sights...)
}

// seesThrough is sees with a command before readyd, such as env or unshare.
func (s *sandbox) seesThrough(t *testing.T, wrapper, common string, sights ...sight) {
	t.Helper()
	config := "[role.r.probe]\n"
	for i, c := range sights {
		keys := strings.TrimSuffix(common+", "+c.keys, ", ")
		if !strings.Contains(keys, "timeout =") {
			keys += ", timeout = 60"
		}
		config += fmt.Sprintf("p%[1]d-0 = { %[2]s }\np%[1]d-1 = { %[2]s, negate = true }\n", i, keys)
	}
	r := s.run(t, wrapper+" readyd check r --json --deployment 1.4.2 --config "+lab.WriteFile(t, filepath.Join(lab.Dir(t), "r.toml"), config))
	var got readiness.Statement
	if err := json.Unmarshal([]byte(r.Stdout), &got); err != nil || len(got.Probes) != 2*len(sights) {
		t.Fatalf("%v: %s", err, r)
	}
	for _, p := range got.Probes {
		var i, negated int
		_, _ = fmt.Sscanf(p.Name, "p%d-%d", &i, &negated)
		if c := sights[i]; p.Result != c.outcomes[negated] || negated == 0 && !strings.Contains(p.Cause, c.cause) {
			t.Errorf("%s, negate = %t: got %s %q %q, want %s %q", c.keys, negated == 1, p.Result, p.Cause, p.Output, c.outcomes[negated], c.cause)
		}
	}
}

// until repeats a script until it succeeds.
func (s *sandbox) until(t *testing.T, script string) {
	t.Helper()
	lab.Eventually(t, script, func() error {
		if r := s.run(t, script); r.Code != 0 {
			return fmt.Errorf("%s", r)
		}
		return nil
	})
}

// own gives the sandbox its own copy of each folder, of which nothing reaches the machine.
func (s *sandbox) own(t *testing.T, dirs ...string) {
	t.Helper()
	s.run(t, `for dir in `+strings.Join(dirs, " ")+`; do
		copy=$(mktemp -d -p /run); cp -a $dir/. $copy; mount --bind $copy $dir
	done`).Expect(t, 0)
}
