//go:build e2e || bench

// Package corpus deploys bad and sound releases of real stacks under traffic, each with the
// role that readyd init writes. A part runs in CI, and all of it in bench/corpus.
package corpus

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readyd/readyd/readiness"
)

// Release is one change to a stack. The stacks are those of testdata/stack.
type Release struct {
	Name, Stack string
	// Append has text for the ends of the new release's files, and Old for those of the release before.
	Append, Old map[string]string
	// Build runs in the new release's folder.
	Build string
	// Restart follows the switch of the link. By default it restarts all of the stack's programs.
	Restart string
	// Stopped matches the cause for which a bad release must fail. It is "" for a sound one.
	Stopped string
	// Quiet means that there is no traffic.
	Quiet bool
	// After is deployed first, and must end as it says.
	After *Release
	// ID is that of the deployment, if it is not to be a new one.
	ID string
}

// Outcome is how one deploy ended.
type Outcome struct {
	Release
	Systemd bool
	Code    int
	Cause   string
	// Trial is the time from the start of the trial to the exit of deploy. It is 0 if none started.
	Trial time.Duration
}

// Right reports whether a sound release passed, or a bad one failed for its cause.
func (o Outcome) Right() bool {
	if o.Stopped == "" {
		return o.Code == 0
	}
	return o.Code == 1 && regexp.MustCompile(o.Stopped).MatchString(o.Cause)
}

func (o Outcome) String() string {
	return fmt.Sprintf("exit %d, %s into the trial: %s", o.Code, o.Trial.Round(100*time.Millisecond), cmp.Or(o.Cause, "ready"))
}

// stack is what the corpus must know of one in testdata/stack.
type stack struct {
	// app is the folder that has its releases, or "" for a server that is only restarted.
	app, programs string
	// rate is its requests or jobs a second.
	rate float64
}

func stackNamed(name string) stack {
	return map[string]stack{
		"shop":         {"shop", "shop shop-packer", 10},
		"api":          {"api", "api", 20},
		"mailer":       {"mailer", "mailer", 3},
		"nginx":        {"", "nginx", 10},
		"haproxy":      {"", "haproxy", 20},
		"redis-server": {"", "redis", 50},
		"postgres":     {"", "postgres", 20},
		"mariadbd":     {"", "mariadbd", 20},
	}[name]
}

// history is how long the first release serves before it is replaced.
const history = 30 * time.Second

// site is a stack that runs on a machine.
type site struct {
	*machine
	stack
	name string
	// built counts its releases.
	built int
}

// startSite runs a stack's first release, and gives it the role that init writes.
func (m *machine) startSite(t *testing.T, first Release) *site {
	t.Helper()
	s := &site{machine: m, stack: stackNamed(first.Stack), name: first.Stack}
	if s.app != "" {
		m.run(t, fmt.Sprintf("stack switch %s %s", s.app, s.build(t, Release{Append: first.Old})))
	} else {
		m.run(t, "for app in shop api; do stack build $app 1; stack switch $app 1; done")
	}
	rate := s.rate * m.share
	if first.Quiet {
		rate = 0
	}
	m.run(t, fmt.Sprintf("stack up %s %g", s.name, rate))
	time.Sleep(history)
	role := m.run(t, fmt.Sprintf("readyd init %s | tee /srv/lab/%[1]s.toml", s.name))
	m.run(t, fmt.Sprintf("flock /srv/lab sh -c 'cp /srv/lab/%s.toml %s/conf.d/ && readyd reload'", s.name, m.config))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the role of %s:\n%s", s.name, regexp.MustCompile(`(?m)^(#.*)?\n`).ReplaceAllString(role, ""))
		}
	})
	return s
}

// build makes a release's folder, and returns its name.
func (s *site) build(t *testing.T, r Release) string {
	t.Helper()
	s.built++
	script := fmt.Sprintf("stack build %s %d\ncd /srv/%[1]s/releases/%[2]d\n%s\n", s.app, s.built, r.Build)
	for file, text := range r.Append {
		script += fmt.Sprintf("cat >>%s <<'END'\n%s\nEND\n", file, text)
	}
	s.run(t, script)
	return strconv.Itoa(s.built)
}

// deploy takes further flags of readyd deploy.
func (s *site) deploy(t *testing.T, r Release, flags string) Outcome {
	t.Helper()
	if r.After != nil {
		if o := s.deploy(t, *r.After, flags); !o.Right() {
			t.Fatalf("the release before it, %q: %s", r.After.Name, o)
		}
	}
	command, id := cmp.Or(r.Restart, "stack restart "+s.programs), "2"
	if s.app != "" {
		id = s.build(t, r)
		command = fmt.Sprintf("stack switch %s %s\n%s", s.app, id, command)
	}
	s.run(t, fmt.Sprintf("cat >/srv/lab/change-%s <<'END'\n%s\nEND", s.name, command))
	ran := s.try(t, fmt.Sprintf("readyd deploy %s --deployment 1.%s %s -- bash -e /srv/lab/change-%[1]s && code=0 || code=$?\ndate +%%s%%N >/srv/lab/ended-%[1]s\nexit $code",
		s.name, cmp.Or(r.ID, id), flags))
	o := Outcome{Release: r, Systemd: s.systemd, Code: ran.Code, Trial: s.trialLasted(t)}
	var statement readiness.Statement
	decode(t, s.run(t, "curl -s --unix-socket /run/readyd/readyd.sock http://readyd/v1/roles/"+s.name+"?nonce=corpus"), &statement)
	o.Cause = strings.TrimSuffix(statement.Cause, "; it stays failed until the next begin")
	if !o.Right() {
		t.Logf("%s: %s", r.Name, ran)
	}
	return o
}

func (s *site) trialLasted(t *testing.T) time.Duration {
	t.Helper()
	var transitions []struct {
		Time   time.Time
		Reason readiness.Reason
	}
	decode(t, s.run(t, "readyd history --json "+s.name), &transitions)
	ended, _ := strconv.ParseInt(s.run(t, "cat /srv/lab/ended-"+s.name), 10, 64)
	var began time.Time
	for _, transition := range transitions {
		switch {
		case transition.Reason == readiness.Held:
			began = time.Time{}
		case transition.Reason == readiness.Trial && began.IsZero():
			began = transition.Time
		}
	}
	if began.IsZero() {
		return 0
	}
	return time.Unix(0, ended).Sub(began)
}

func decode(t *testing.T, document string, into any) {
	t.Helper()
	if err := json.Unmarshal([]byte(document), into); err != nil {
		t.Fatalf("%v in %s", err, document)
	}
}

// results gathers outcomes from subtests that run side by side.
type results struct {
	mu  sync.Mutex
	all []Outcome
}

func (r *results) add(t *testing.T, o Outcome) {
	t.Helper()
	t.Log(o)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = append(r.all, o)
}

// WithoutSystemd deploys each release on a machine of its own, so many at a time.
func WithoutSystemd(t *testing.T, releases []Release, atOnce int) []Outcome {
	kit := buildKit(t)
	var outcomes results
	var running sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for _, r := range releases {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			t.Run(r.Stack+"/"+r.Name, func(t *testing.T) {
				outcomes.add(t, startPlain(t, kit).startSite(t, r).deploy(t, r, ""))
			})
		})
	}
	running.Wait()
	return outcomes.all
}

// WithSystemd deploys in one guest, round by round. The releases of a round run side by side, each on
// another stack. Emulation is slow, so the traffic is lighter and the trial is shorter than the role's.
func WithSystemd(t *testing.T, rounds [][]Release) []Outcome {
	m := startGuest(t, buildKit(t))
	sites := map[string]*site{}
	var outcomes results
	var running sync.WaitGroup
	for _, r := range rounds[0] {
		running.Go(func() {
			s := m.startSite(t, r)
			outcomes.mu.Lock()
			defer outcomes.mu.Unlock()
			sites[r.Stack] = s
		})
	}
	running.Wait()
	if t.Failed() {
		t.FailNow()
	}
	for _, round := range rounds {
		for _, r := range round {
			running.Go(func() {
				t.Run(r.Stack+"/"+r.Name, func(t *testing.T) { outcomes.add(t, sites[r.Stack].deploy(t, r, "--trial 30s")) })
			})
		}
		running.Wait()
	}
	return outcomes.all
}
