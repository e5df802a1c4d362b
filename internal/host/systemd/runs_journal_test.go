package systemd

import (
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/host/journal"
)

func killed(invocation, result string) journal.Entry {
	return journal.Entry{Invocation: invocation, FromManager: true, ExitCode: "killed", ExitStatus: "9", UnitResult: result, Message: "Failed."}
}

func TestAKillForMemoryIsNotLostInALoop(t *testing.T) {
	entries := []journal.Entry{killed("a", "oom-kill"), killed("b", "signal"), {Invocation: "c"}}
	for restarts, want := range map[uint32]string{
		2: "restarted 2 times, last killed by SIGKILL, and earlier killed for memory",
		1: "restarted once, last killed by SIGKILL", // the first run was of another start
	} {
		r := Runs{Restarts: restarts, invocation: "c"}
		r.take(entries)
		if got := r.Summary(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheJournalIsAskedAgainForTheLinesOfARunThatHasEnded(t *testing.T) {
	r := Runs{invocation: "a", down: true, tries: 2}
	entries := []journal.Entry{killed("a", "signal")}
	r.take(entries)
	if r.tries == 0 {
		t.Error("it gave up before the run's own lines had come")
	}
	r.take(append(entries, journal.Entry{Invocation: "a", Message: "bad directive"}))
	if r.tries != 0 || !strings.Contains(r.Lines, "bad directive") {
		t.Errorf("%d tries are left, and it has %q", r.tries, r.Lines)
	}
}
