package verdict

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/readiness"
)

// bench drives one role with one required probe.
type bench struct {
	State
	policy   Policy
	track    Track
	attempts int
	required Required
	// onTrial is a probe of phase trial, if the script runs one.
	onTrial *Track
	now     Instant
}

const testMaxAge = 100 * time.Second

var testPolicy = Policy{Deadline: 30 * time.Second, Settle: 2 * time.Second, Grace: 10 * time.Second, FlapLimit: 3, FlapWindow: time.Minute}

func newBench(p Policy) *bench {
	b := &bench{policy: p, attempts: 1}
	b.do(Start{Afresh: true})
	return b
}

func (b *bench) do(e Event) {
	epoch := b.Epoch
	b.State = Step(b.State, b.policy, e, b.now)
	if b.Epoch != epoch {
		b.track = Track{Instance: b.track.Instance, Expires: b.now + testMaxAge}
	}
	b.look(false)
}

func (b *bench) look(restarted bool) {
	o, round := b.Observe(b.required), b.Trial.Round
	o.AddProbe(&b.track, b.now)
	if b.onTrial != nil && b.Trial.Running {
		o.AddTrialProbe(b.onTrial, b.now)
	}
	o.Restarted = restarted
	b.State = Step(b.State, b.policy, o, b.now)
	if b.onTrial != nil && b.Trial.Round != round {
		b.onTrial = &Track{Expires: Never}
	}
}

func (b *bench) run(result readiness.Result, instance string) {
	var restarted bool
	b.track, restarted = b.track.Record(b.instantRun(result, instance), b.attempts, testMaxAge)
	b.look(restarted)
}

// instantRun also takes the results "blind" and "early", which lacks samples, and "final".
func (b *bench) instantRun(result readiness.Result, instance string) Run {
	run := Run{Result: result, Started: b.now, Ended: b.now, Instance: instance}
	if result == "blind" || result == "early" {
		run.Result, run.Blind, run.Gathering = readiness.Unknown, true, result == "early"
	}
	if result == "final" {
		run.Result, run.Final = readiness.Fail, true
	}
	return run
}

// play runs a script. A number sets the clock, in seconds; =WORD checks the
// reason, or that the role is ready; +serving and -serving check that; trial:RESULT
// is a run of the trial probe; any other word is an event.
func (b *bench) play(t *testing.T, script string) {
	t.Helper()
	events := map[string]Event{
		"begin": Begin{Deployment: "v1"}, "begin-5s": Begin{Deployment: "v1", Deadline: new(5 * time.Second)},
		"begin-untried": Begin{Deployment: "v1", Trial: new(time.Duration)}, "begin-long": Begin{Deployment: "v1", Trial: new(time.Minute)},
		"edit": Edit{}, "restart": Start{}, "reboot": Start{Afresh: true},
		"restart-edited": Start{Edited: true}, "stop": Stop{readiness.AgentStopped}, "remove": Stop{readiness.Removed},
		"hold": Hold{By: "hold"}, "drain": Hold{By: "drain"}, "unhold": Release{"drain"}, "release": Release{},
		"owe": OweUndo{}, "undone": Undone{}, "undo-fails": Undone{Failed: true}, "tick": Tick{},
	}
	required := map[string]Required{
		"dep-ready": RequiredReady, "dep-resuming": RequiredResuming, "dep-trial": RequiredOnTrial,
		"dep-waiting": RequiredPending, "dep-failed": RequiredFailed, "dep-held": RequiredHeld,
	}
	words := strings.Fields(script)
	for i, word := range words {
		result, instance, _ := strings.Cut(word, ":")
		if seconds, err := strconv.ParseFloat(word, 64); err == nil {
			b.now = Instant(seconds * float64(time.Second))
		} else if want, ok := strings.CutPrefix(word, "="); ok {
			if got := b.verdict(); got != want {
				t.Fatalf("after %q: %s, want %s", strings.Join(words[:i], " "), got, want)
			}
		} else if e, ok := events[word]; ok {
			b.do(e)
		} else if s, ok := required[word]; ok {
			b.required = s
			b.look(false)
		} else if word[1:] == "serving" {
			if b.Serving != (word[0] == '+') {
				t.Fatalf("after %q: serving is %v", strings.Join(words[:i], " "), b.Serving)
			}
		} else if result == "trial" {
			*b.onTrial, _ = b.onTrial.Record(b.instantRun(readiness.Result(instance), ""), 1, testMaxAge)
			b.look(false)
		} else if result == "pass" || result == "fail" || result == "unknown" || result == "blind" || result == "final" {
			b.run(readiness.Result(result), instance)
		} else {
			t.Fatalf("no such word: %s", word)
		}
	}
}

func (b *bench) verdict() string {
	want := readiness.Pending
	switch b.Reason {
	case "":
		return string(b.State.State)
	case readiness.Flapping, readiness.NeverReady, readiness.Regressed:
		want = readiness.Failed
	}
	if b.State.State != want {
		return string(b.State.State) + "/" + string(b.Reason)
	}
	return string(b.Reason)
}

func TestStateTable(t *testing.T) {
	const ready = "begin pass 2 pass =ready "
	const flap = ready + "3 fail 4 pass 6 pass 7 fail 8 pass 10 pass =ready 11 fail =flapping "
	for name, script := range map[string]string{
		"a pass must last for settle":               "=waiting pass =settling 1.9 pass =settling 2 pass =ready",
		"time alone settles nothing":                "pass 50 tick =settling pass =ready",
		"a break starts settle over":                "pass 0.1 fail =waiting 1.5 pass 3 pass =settling 3.5 pass =ready",
		"unknown is not passing":                    ready + "3 unknown =dipping",
		"the deadline ends in never_ready":          "begin fail 29 tick =waiting 30 tick =never_ready",
		"but not if no run has ended":               "begin 30 tick =waiting fail =never_ready",
		"settling may run past the deadline":        "begin fail 29 pass 30.5 pass =settling 31 pass =ready",
		"but a break then fails at once":            "begin fail 29 pass 30.5 fail =never_ready",
		"a late pass does not hide the deadline":    "begin fail 31 pass =never_ready",
		"failed sticks until ready":                 "begin fail 31 pass 32 pass =never_ready 33 pass =ready",
		"grace ends in regressed":                   ready + "40 fail =dipping 49 fail =dipping 50 tick =regressed",
		"a dip may mend within grace":               ready + "40 fail 45 pass =settling 47 pass =ready",
		"a second break gets no second grace":       ready + "40 fail 45 pass 46 fail =dipping 50 tick =regressed",
		"an old result is not ready":                ready + "101 tick =ready 102 tick =waiting 132 tick =waiting -serving",
		"a gap in the evidence starts settle over":  "pass 101 pass 102 pass =settling 103 pass =ready",
		"a restart between runs is a dip":           "pass:a 2 pass:a =ready 12 pass:b =settling 14 pass:b =ready",
		"a crash loop never settles":                "begin pass:a 1 pass:b 2.5 pass:c 29 pass:d 30.5 pass:e =never_ready",
		"a restart while the agent was down":        "pass:a 2 pass:a restart =waiting pass:b =settling",
		"flap_limit dips are flapping":              flap + "12 pass 14 pass =flapping 62.9 tick =flapping 63 tick =ready",
		"a service that flaps on stays flapping":    flap + "12 pass 14 pass 60 fail 61 pass 63 pass =flapping 66 pass =flapping",
		"flapping that stays down has regressed":    flap + "63 tick =regressed",
		"dips outside the window do not count":      ready + "3 fail 4 pass 6 pass 7 fail 8 pass 10 pass 70 fail =dipping",
		"begin starts over":                         flap + "12 begin =waiting fail 41 tick =waiting 42 tick =never_ready",
		"begin discards ready":                      ready + "begin =waiting pass =settling",
		"its own deadline waits for the release":    "hold begin-5s 60 release fail 65 tick =never_ready pass 67 pass =ready hold release fail 96 tick =waiting",
		"begin lifts no hold":                       "hold begin pass 5 pass =held",
		"no allowance runs while held":              "begin fail hold 90 tick =held release fail =waiting 119 tick =waiting 120 tick =never_ready",
		"ready is earned again after a hold":        ready + "hold 5 pass release =waiting pass =settling 7 pass =ready",
		"a break while held is no dip":              ready + "hold fail pass fail pass fail release pass 4 pass =ready 5 fail =dipping",
		"releasing what is not held does nothing":   ready + "release =ready",
		"a drain lifts only its own hold":           "hold unhold =held drain unhold =held release drain unhold =waiting",
		"a restart needs one round and no settle":   ready + "stop =agent_stopped 60 restart =waiting pass =ready",
		"a failure after a restart is a dip":        ready + "60 restart fail =dipping 70 tick =regressed",
		"a restart keeps the deadline":              "begin fail 20 restart fail 30 tick =never_ready",
		"a restart keeps failed":                    "begin fail 30 tick restart =never_ready",
		"a restart keeps the dips":                  flap + "restart =flapping",
		"a restart grants no settle":                "pass 1 restart 3 pass =settling",
		"a reboot starts over but remembers ready":  ready + "reboot =waiting pass =settling fail 32 tick =regressed",
		"a reboot forgets the dips":                 flap + "reboot =waiting",
		"an edit needs one round and no settle":     ready + "edit =waiting pass =ready",
		"an edit gives the deadline":                ready + "10 edit fail =waiting 39 tick =waiting 40 tick =regressed",
		"an edit revives a failed role":             "begin fail 30 tick edit =waiting",
		"so does one while the agent was down":      "begin fail 30 tick restart-edited =waiting",
		"the last word outranks a hold":             "hold remove =removed",
		"a required role must be ready":             "dep-waiting pass 5 pass =waiting dep-ready =settling 7 pass =ready dep-waiting =waiting",
		"a required role's hold is shared":          "dep-ready " + ready + "dep-held =held 90 fail dep-ready =waiting 119 tick =waiting 120 tick =regressed",
		"a required role's edit is no dip":          "dep-ready " + ready + "dep-resuming =waiting dep-ready =ready",
		"ready waits for undo":                      ready + "drain owe release pass 4 pass =settling undone =ready",
		"an undo that keeps failing fails the role": ready + "drain owe release pass 4 pass undo-fails =settling 33 pass undo-fails =regressed",
	} {
		t.Run(name, func(t *testing.T) {
			newBench(testPolicy).play(t, script)
		})
	}
}

func TestZeroSettings(t *testing.T) {
	newBench(Policy{}).play(t, "begin =waiting pass:a =ready 1 pass:b =settling 2 pass:b =ready 3 fail =regressed begin fail =never_ready")
}

func TestAttempts(t *testing.T) {
	b := newBench(Policy{Deadline: time.Minute, Grace: time.Minute})
	b.attempts = 3
	b.play(t, "fail =waiting 1 pass =ready 2 fail 3 fail =ready")
	if b.Seen.Oldest != time.Second {
		t.Errorf("failed attempts made the evidence younger: %v", b.Seen.Oldest)
	}
	b.play(t, "4 pass fail fail =ready fail =dipping pass =ready unknown =dipping")
}

func TestRunOfAnEarlierEpochIsIgnored(t *testing.T) {
	b := newBench(Policy{Deadline: time.Minute})
	b.play(t, "pass =ready")
	old := b.Seen
	b.play(t, "begin")
	if s := Step(b.State, b.policy, old, b.now); s.State == readiness.Ready {
		t.Error("ready on evidence from before begin")
	}
}
