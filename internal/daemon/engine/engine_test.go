package engine

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/readiness"
)

const markProbe = "\n[role.web.probe.run2]\ntype = 'mark'\n"

func TestLyingStartThenGoodDeployThenDrift(t *testing.T) {
	inBubble(t, "[role.web]\ndeadline = 20"+declare("web", "port"), func(r *rig) {
		r.begin("web", "bad")
		r.sleep(time.Second)
		r.set("web.port", readiness.Fail)
		r.sleep(19 * time.Second)
		if s := r.expect("web", "never_ready"); s.Cause != "probe port: it is down; it stays failed until the next begin" || s.FirstReadyAt != nil {
			t.Errorf("cause %q, first ready %v", s.Cause, s.FirstReadyAt)
		}
		r.set("web.port", readiness.Pass)
		r.begin("web", "good")
		r.sleep(2 * time.Second)
		r.expect("web", "settling")
		r.sleep(10 * time.Millisecond)
		r.expect("web", "ready")
		r.set("web.port", readiness.Fail)
		r.sleep(21 * time.Second)
		r.expect("web", "regressed")
	})
}

func TestRunFromBeforeBeginDoesNotCount(t *testing.T) {
	inBubble(t, "[role.web]\nsettle = 0"+declare("web", "port"), func(r *rig) {
		r.with("web.port", func(s *service) { s.takes = time.Second })
		r.must(r.Commands.Round("web"))
		r.sleep(500 * time.Millisecond)
		r.set("web.port", readiness.Fail)
		r.begin("web", "v2")
		r.sleep(0)
		if s := r.expect("web", "waiting"); s.VerifiedAge != nil {
			t.Errorf("verified_age is %v", *s.VerifiedAge)
		}
	})
}

func TestRestartKeepsMarksAndHoldsAndNeedsOneRound(t *testing.T) {
	inBubble(t, "[role.web]\nsettle = 30"+declare("web", "port")+markProbe+declare("db", "port"), func(r *rig) {
		r.begin("web", "v1")
		r.changed(r.Commands.Mark(background, "web", protocol.Mark{Probe: "run2"}))
		r.changed(r.Commands.Hold(background, "db", protocol.Hold{Why: "disk"}))
		r.sleep(time.Minute)
		before := r.expect("web", "ready")

		r.kill()
		r.start()
		r.expect("web", "waiting")
		r.sleep(time.Millisecond)
		after := r.expect("web", "ready")
		if after.Deployment != "v1" || after.Sequence <= before.Sequence || !after.FirstReadyAt.Equal(*before.FirstReadyAt) {
			t.Errorf("before %+v\nafter %+v", before, after)
		}

		r.reboot()
		r.sleep(29 * time.Second)
		r.expect("web", "settling")
		r.sleep(2 * time.Second)
		r.expect("web", "ready")
		if s := r.expect("db", "held"); s.Hold.Why != "disk" {
			t.Errorf("hold %+v", s.Hold)
		}
	})
}

func TestRestartOfTheServiceWhileTheAgentWasDown(t *testing.T) {
	inBubble(t, declare("web", "port"), func(r *rig) {
		r.sleep(time.Minute)
		r.must(r.Stop())
		r.with("web.port", func(s *service) { s.instance = "2" })
		r.start()
		r.sleep(time.Second)
		if s := r.expect("web", "settling"); !strings.Contains(s.Cause, "probe port: the standin restarted") {
			t.Errorf("cause %q", s.Cause)
		}
	})
}

func TestBegin(t *testing.T) {
	inBubble(t, markProbe, func(r *rig) {
		r.begin("web", "v1")
		r.changed(r.Commands.Mark(background, "web", protocol.Mark{Probe: "run2"}))
		r.sleep(time.Minute)
		if outcome, err := r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v1", IfNew: true}); outcome.Changed || err != nil {
			t.Errorf("--if-new on the same id: %v, %v", outcome, err)
		}
		r.expect("web", "ready")

		r.write("[role.web]\nsetle = 1" + markProbe)
		if _, err := r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v2"}); err == nil || r.expect("web", "ready").Deployment != "v1" {
			t.Errorf("begin went on after a rejected reload: %v", err)
		}

		r.write(markProbe)
		r.changed(r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v1", Deadline: new(time.Second)}))
		r.sleep(time.Second)
		r.expect("web", "never_ready") // the mark is gone
	})
}

func TestReloadDisturbsOnlyWhatItChanges(t *testing.T) {
	inBubble(t, declare("a", "p")+declare("b", "p")+declare("c", "p"), func(r *rig) {
		r.begin("c", "v1")
		r.changed(r.Commands.Hold(background, "c", protocol.Hold{}))
		r.sleep(61 * time.Second)
		a, b, c, runs := r.expect("a", "ready"), r.expect("b", "ready"), r.expect("c", "held"), len(r.runs("a.p"))

		done := r.reload("# a comment" + declare("a", "p") + declare("b", "p", "timeout = 1") + declare("d", "p"))
		if diff := cmp.Diff(protocol.Reloaded{Added: []string{"d"}, Changed: []string{"b"}, Removed: []string{"c"}}, done); diff != "" {
			t.Error(diff)
		}
		r.expect("b", "waiting")
		r.sleep(time.Millisecond)
		if now := r.expect("a", "ready"); now.Sequence != a.Sequence || len(r.runs("a.p")) != runs {
			t.Error("the unchanged role was disturbed")
		}
		if r.expect("b", "ready").ConfigHash == b.ConfigHash {
			t.Error("the edited role kept its hash")
		}
		past := r.history("c")
		if past[len(past)-1].Reason != readiness.Removed {
			t.Errorf("last word %+v", past[len(past)-1])
		}

		r.reload(declare("c", "p"))
		if back := r.expect("c", "held"); back.Deployment != "v1" || back.Sequence <= c.Sequence {
			t.Errorf("the role came back as %+v", back)
		}
	})
}

func TestRoleRemovedWhileTheAgentWasDownGetsALastWord(t *testing.T) {
	inBubble(t, declare("a", "p")+declare("b", "p"), func(r *rig) {
		r.sleep(time.Minute)
		r.kill()
		r.write(declare("a", "p"))
		r.start()
		r.sleep(0)
		past := r.history("b")
		if past[len(past)-1].Reason != readiness.Removed {
			t.Errorf("last word %+v", past[len(past)-1])
		}
	})
}

func TestRequires(t *testing.T) {
	const roles = "[role.web]\nrequires = 'app'\n[role.app]\nrequires = 'db'\n"
	inBubble(t, roles+declare("web", "p", "interval = 1")+declare("app", "p", "interval = 1")+declare("db", "p", "interval = '1h'"), func(r *rig) {
		r.sleep(time.Minute)
		if age := *r.expect("web", "ready").VerifiedAge; age < 57 {
			t.Errorf("verified_age %v leaves out a required role's evidence", age)
		}
		r.must(r.Commands.Round("web"))
		r.sleep(time.Millisecond)
		if age := *r.expect("web", "ready").VerifiedAge; age > 0.002 {
			t.Errorf("verified_age is %v after a round", age)
		}

		r.reload(roles + declare("web", "p", "interval = 1") + declare("app", "p", "interval = 1") + declare("db", "p", "interval = 1"))
		r.expect("web", "waiting")
		r.sleep(time.Millisecond)
		r.expect("web", "ready")

		r.changed(r.Commands.Hold(background, "db", protocol.Hold{}))
		if s := r.expect("web", "held"); s.Cause != "requires role app, which is held" || s.Hold != nil {
			t.Errorf("%+v", s)
		}
		r.changed(r.Commands.Release(background, "db", protocol.Release{}))
		r.sleep(7 * time.Second)
		r.expect("web", "ready")
		r.set("db.p", readiness.Fail)
		r.sleep(2 * time.Second)
		r.expect("web", "waiting")
		r.sleep(10 * time.Second)
		if s := r.expect("web", "regressed"); s.Cause != "requires role app, which is failed (regressed)" {
			t.Errorf("cause %q", s.Cause)
		}
	})
}

func TestOptionalProbeDecidesNothing(t *testing.T) {
	inBubble(t, declare("web", "main")+declare("web", "extra", "optional = true"), func(r *rig) {
		r.set("web.extra", readiness.Fail)
		r.sleep(time.Minute)
		if p := r.expect("web", "ready").Probes[0]; p.Name != "extra" || p.Result != readiness.Fail || !p.Optional {
			t.Errorf("%+v", p)
		}
	})
}

func TestWallClockStepsChangeNoVerdict(t *testing.T) {
	inBubble(t, declare("up", "p")+declare("down", "p"), func(r *rig) {
		r.set("down.p", readiness.Fail)
		r.sleep(time.Minute)
		up, down := r.expect("up", "ready"), r.expect("down", "waiting")
		for _, skew := range []time.Duration{time.Hour, -time.Hour} {
			r.mu.Lock()
			r.skew = skew
			r.mu.Unlock()
			r.sleep(30 * time.Second)
			if r.expect("up", "ready").Sequence != up.Sequence || r.expect("down", "waiting").Sequence != down.Sequence {
				t.Errorf("a step to %v moved a sequence", skew)
			}
		}
	})
}

func TestFrozenAgentIsNotReadyWhenItThaws(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(61 * time.Second)
		r.expect("web", "ready")
		r.freeze(25 * time.Second)
		if s := r.expect("web", "waiting"); s.Probes[0].Result != readiness.Unknown || !strings.Contains(s.Cause, "readyd could not look") {
			t.Errorf("%s: %+v", s.Cause, s.Probes[0])
		}
		r.sleep(2 * time.Millisecond)
		r.expect("web", "ready")
	})
}

func TestOutputIsOnlyForLocalReaders(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.set("web.p", readiness.Fail)
		r.sleep(time.Second)
		local, public := r.read("web", roles.Reader{Local: true}), r.read("web", roles.Reader{})
		past := r.history("web")
		if local.Probes[0].Output != "hunter2" || strings.Contains(fmt.Sprint(public.Probes, public.Cause, past), "hunter2") {
			t.Errorf("local %+v, public %+v", local.Probes, public.Probes)
		}
	})
}

func TestAwaitEndsWithTheNextSequence(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(time.Second)
		r.Statements.Await(background, "web", r.expect("web", "settling").Sequence)
		r.expect("web", "ready")
	})
}

func TestIdleAgentWritesNothing(t *testing.T) {
	inBubble(t, declare("up", "p")+declare("down", "p"), func(r *rig) {
		r.set("down.p", readiness.Fail)
		r.sleep(10 * time.Minute)
		writes := r.disk.writes()
		r.changed(r.Commands.Begin(background, "up", protocol.Begin{Deployment: "x", IfNew: true}))
		r.sleep(time.Minute)
		if r.disk.writes() == writes {
			t.Fatal("the stand-in counts no writes")
		}
		writes = r.disk.writes()
		r.changed(r.Commands.Begin(background, "up", protocol.Begin{Deployment: "x", IfNew: true}))
		r.sleep(time.Hour)
		if r.disk.writes() != writes {
			t.Errorf("%d writes while idle", r.disk.writes()-writes)
		}
	})
}

func TestCommandThatCannotBeStoredChangesNothing(t *testing.T) {
	inBubble(t, declare("web", "p")+declare("db", "p"), func(r *rig) {
		r.changed(r.Commands.Hold(background, "db", protocol.Hold{}))
		r.sleep(time.Minute)
		r.disk.fail(syscall.ENOSPC)
		_, hold := r.Commands.Hold(background, "web", protocol.Hold{})
		_, begin := r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v2"})
		_, release := r.Commands.Release(background, "db", protocol.Release{})
		for _, err := range []error{hold, begin, release} {
			if err == nil || !strings.Contains(err.Error(), "no space left") {
				t.Errorf("got %v", err)
			}
		}
		r.expect("db", "held")
		if r.expect("web", "ready").Deployment != "" || !errors.Is(r.Records.Trouble(background), syscall.ENOSPC) {
			t.Errorf("trouble: %v", r.Records.Trouble(background))
		}
		r.disk.fail(nil)
		r.sleep(2 * time.Second)
		r.must(r.Records.Trouble(background))
	})
}

func TestSequenceNeverGoesBackThoughTheDiskFailsForLong(t *testing.T) {
	inBubble(t, "[role.web]\nsettle = 0\nflap_limit = 0\ndeadline = 60"+declare("web", "p", "interval = 0.1"), func(r *rig) {
		r.sleep(time.Second)
		r.disk.fail(syscall.EROFS)
		for range roles.SequenceMargin {
			for _, result := range []readiness.Result{readiness.Fail, readiness.Pass} {
				r.set("web.p", result)
				r.sleep(200 * time.Millisecond)
			}
		}
		before := r.expect("web", "waiting")
		if before.Serving || !strings.Contains(before.Cause, "cannot store") {
			t.Errorf("cause %q", before.Cause)
		}
		r.kill()
		r.start()
		if after := r.read("web", roles.Reader{}); after.Sequence <= before.Sequence+1 { // the stop took one more
			t.Errorf("sequence went from %d to %d", before.Sequence, after.Sequence)
		}
	})
}

func TestSequenceGoesOnAfterTheStateFileIsTakenAway(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(time.Minute)
		before := r.expect("web", "ready")
		r.kill()
		r.disk.state = nil
		r.start()
		if after := r.read("web", roles.Reader{}); after.Sequence <= before.Sequence {
			t.Errorf("sequence went from %d to %d", before.Sequence, after.Sequence)
		}
	})
}

func TestHistoryHasWhatIsNotWrittenYet(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(1500 * time.Millisecond)
		r.disk.fail(syscall.ENOSPC)
		r.sleep(600 * time.Millisecond)
		r.disk.fail(nil)
		past := r.history("web")
		if past[len(past)-1].Sequence != r.expect("web", "ready").Sequence {
			t.Errorf("the history ends with %+v", past[len(past)-1])
		}
	})
}
