package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// shop is a stand-in for a service whose releases can be bad in four ways. Like the
// real probes, its own see a fault only by comparing with what the agent kept for them.
type shop struct {
	mu    sync.Mutex
	fault string // of what runs: "", "grumpy", "slow", "late" or "stumbles"
	// stumbled is the latest life in which it has shown that fault, which comes once, on trial.
	stumbled int
	life     int
	errors   int // lines in its log
	up       time.Time
}

func (s *shop) install(fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault, s.life, s.up = fault, s.life+1, time.Now()
	switch fault {
	case "grumpy":
		s.errors++
	case "late":
		s.up = s.up.Add(lateBy)
	}
}

const lateBy = 20 * time.Second

// memo is the end of the log, and the time that a request takes.
func (s *shop) memo() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprint(s.errors, " ", map[bool]int{true: 3, false: 1}[s.fault == "slow"])
}

func (s *shop) unit(context.Context, probe.Input) probe.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := probe.Pass()
	if time.Now().Before(s.up) {
		result = probe.No("it is starting")
	}
	result.Instance = strconv.Itoa(s.life)
	return result
}

func (s *shop) log(_ context.Context, in probe.Input) probe.Result {
	from, _, _ := strings.Cut(in.Span.Memo, " ")
	end, _, _ := strings.Cut(s.memo(), " ")
	if from != "" && from != end && in.Span.Stage != probe.Sliding {
		return certainFailure()
	}
	return probe.Pass()
}

func (s *shop) speed(_ context.Context, in probe.Input) probe.Result {
	if strings.HasSuffix(in.Before, " 1") && strings.HasSuffix(s.memo(), " 3") {
		return probe.Fail("three times slower")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault == "stumbles" && s.stumbled != s.life && in.Span.Stage == probe.OnTrial {
		s.stumbled = s.life
		return probe.Fail("a request failed")
	}
	return probe.Pass()
}

// release is one life of the service, under one id.
type release struct {
	id   string
	life int
}

// operator drives an agent, and keeps its own account of what the agent has acknowledged.
type operator struct {
	*rig
	shop    *shop
	holders map[string]bool
	// next is the id of the deploy that has started, and changing whether it may run its command.
	next     string
	changing bool
	// installed is the id of the release that runs.
	installed string
	// judged is the life of the service at the latest begin.
	judged int
	// failed means that a deployment was seen to fail, and that no begin has come since.
	failed bool
	// rejected is the latest deployment whose failed trial was stored, and what ran then.
	rejected release
	releases int
	reached  map[string]int
}

func (o *operator) prepareFor(changing bool) bool {
	for _, name := range []string{"web.log", "web.speed"} {
		o.with(name, func(s *service) { s.memo = o.shop.memo() })
	}
	_, err := o.Commands.Prepare(background, "web", protocol.Prepare{Deployment: o.next, Changing: changing})
	return err == nil
}

func (o *operator) takeHold(holder string) bool {
	_, err := o.Commands.Hold(background, "web", protocol.Hold{By: holder})
	if err == nil {
		o.holders[holder] = true
	}
	return err == nil
}

// startDeploy is what deploy does before its command or, with no hold, a plain prepare.
func (o *operator) startDeploy(id string, holds bool) {
	o.next = id
	o.changing = (!holds || o.prepareFor(false) && o.takeHold("deploy")) && o.prepareFor(true)
}

func (o *operator) finishDeploy() {
	if !o.changing {
		return
	}
	o.changing = false
	if _, err := o.Commands.Begin(background, "web", protocol.Begin{Deployment: o.next, Holder: "deploy"}); err == nil {
		delete(o.holders, "deploy")
		o.failed, o.judged = false, o.shop.life
	}
}

func (o *operator) releaseHold(holder string) {
	if _, err := o.Commands.Release(background, "web", protocol.Release{Holder: holder}); err != nil {
		return
	}
	wasHeld := len(o.holders) > 0
	maps.DeleteFunc(o.holders, func(name string, _ bool) bool { return holder == "" || holder == name })
	if wasHeld && len(o.holders) == 0 {
		o.changing, o.judged = false, o.shop.life // deploy stops when it finds that it was released
	}
}

func (o *operator) checkLaws(t *rapid.T) {
	o.sleep(0)
	s := o.statement("web")
	if got, want := slices.Sorted(slices.Values(strings.Fields(o.rig.holders()))), slices.Sorted(maps.Keys(o.holders)); !slices.Equal(got, want) {
		t.Fatalf("held by %q, want %q", got, want)
	}
	if s.Serving && (o.failed || len(o.holders) > 0) {
		t.Fatalf("it serves, though it has failed or is held: %+v", s)
	}
	if s.State == readiness.Ready && o.judged == o.shop.life && (o.shop.fault == "grumpy" || o.shop.fault == "slow") {
		t.Fatalf("a release that is %s is ready: %+v", o.shop.fault, s)
	}
	now := release{s.Deployment, o.shop.life}
	if s.Serving && now == o.rejected {
		t.Fatalf("it serves again, with nothing restarted since it failed its trial: %+v", s)
	}
	if strings.HasPrefix(s.Cause, "failed its trial") && o.judged == o.shop.life && !o.disk.isBehind() {
		o.rejected = now
	}
	o.failed = o.failed || s.Latched
	o.reached[string(s.State)+" "+o.shop.fault]++
}

// TestNoOrderOfEventsLetsABadReleaseIn drives a whole agent through any order of
// start, finish, retry, cancel, hold, release, restart of the agent and full disk.
func TestNoOrderOfEventsLetsABadReleaseIn(t *testing.T) {
	dir, reached := t.TempDir(), map[string]int{}
	toml := "[role.web]\ndeadline = 10\ntrial = 4\nflap_limit = 0" + declare("web", "unit", "root = true", "retry = 1") +
		declare("web", "log", "retry = 1") + declare("web", "speed", "phase = 'trial'", "retry = 1")
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			o := &operator{shop: &shop{}, holders: map[string]bool{}, reached: reached}
			o.rig = newRig(t, dir, toml, func(r *rig) {
				r.with("web.unit", func(s *service) { s.check, s.unrecorded = o.shop.unit, true })
				r.with("web.log", func(s *service) { s.check, s.unrecorded = o.shop.log, true })
				r.with("web.speed", func(s *service) { s.check, s.unrecorded = o.shop.speed, true })
			})
			defer func() { _ = o.Stop() }()
			o.begin("web", "v0")
			o.sleep(time.Minute)

			wait := func(t *rapid.T) {
				for range rapid.SampledFrom([]int{1, 3, 8, 30}).Draw(t, "seconds") {
					o.sleep(time.Second)
					o.checkLaws(t)
				}
			}
			start := func(t *rapid.T) {
				o.releases++
				o.startDeploy(fmt.Sprint("v", o.releases), rapid.Bool().Draw(t, "holds"))
				if o.changing {
					o.installed = o.next
					o.shop.install(rapid.SampledFrom([]string{"", "grumpy", "slow", "late", "stumbles"}).Draw(t, "fault"))
				}
			}
			retry := func(t *rapid.T) {
				if o.installed == "" {
					t.Skip("nothing to try again")
				}
				o.startDeploy(o.installed, rapid.Bool().Draw(t, "holds"))
				if o.changing && rapid.Bool().Draw(t, "restarts") {
					o.shop.install(o.shop.fault)
				}
				o.finishDeploy()
			}
			holder := rapid.SampledFrom([]string{"hold", "puppet", "deploy"})
			t.Repeat(map[string]func(*rapid.T){
				"":       o.checkLaws,
				"wait":   wait,
				"start":  start,
				"finish": func(*rapid.T) { o.finishDeploy() },
				"cancel": func(*rapid.T) { o.changing = false },
				"deploy": func(t *rapid.T) {
					start(t)
					o.finishDeploy()
					wait(t)
				},
				"retry": func(t *rapid.T) {
					retry(t)
					wait(t)
				},
				"hold":        func(t *rapid.T) { o.takeHold(holder.Draw(t, "holder")) },
				"release":     func(t *rapid.T) { o.releaseHold(holder.Draw(t, "holder")) },
				"release all": func(*rapid.T) { o.releaseHold("") },
				"full disk": func(t *rapid.T) {
					o.disk.fail(syscall.ENOSPC)
					wait(t)
				},
				"free disk": func(*rapid.T) { o.disk.fail(nil) },
				"kill":      func(*rapid.T) { o.crash() },
				"restart": func(*rapid.T) {
					_ = o.Stop() // it fails if the disk is full
					o.disk.fail(nil)
					o.rig.start()
				},
			})
		})
	})
	if testing.Short() {
		return // a fifth of the runs need not reach every outcome
	}
	for _, outcome := range []string{"ready ", "failed grumpy", "failed slow", "failed late", "failed stumbles"} {
		if reached[outcome] == 0 {
			t.Errorf("no run reached %q, so the law was not tested", outcome)
		}
	}
}
