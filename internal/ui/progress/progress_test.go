package progress

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// thousand has 1,000 nodes, of which the last but one has failed and every third is pending.
func thousand(cause func(i int) string) []readiness.Tally {
	t := readiness.Tally{Role: "web", Need: 1000}
	for i := range 1000 {
		a := readiness.Answer{Node: fmt.Sprint("web", i), Role: "web"}
		switch {
		case i == 998:
			a.Err = fmt.Errorf("%w: probe \x1b[2Jhealth: %s", readiness.ErrFailed, strings.Repeat("long ", 50))
		case i%3 == 0:
			a.Err = fmt.Errorf("%w: %s", readiness.ErrPending, cause(i))
		default:
			t.Ready++
		}
		t.Answers = append(t.Answers, a)
	}
	return []readiness.Tally{t}
}

func settling(int) string { return "settling" }

func TestAThousandNodesAreGroupedByCause(t *testing.T) {
	d := &Display{printer: render.New(nil), start: time.Now().Add(time.Second / 2), timeout: time.Minute, latest: thousand(settling)}
	frame, _ := d.frame(64, 24)
	want := `web: 665 of 1000 ready, 1 failed, 334 pending
  web998             failed: probe  [2Jhealth: long long long
` + strings.Repeat("                     long long long long long long long long\n", 5) + `                     long long long long long long long
  web0 and 333 more  pending: settling
  web1 and 664 more  ready
waited `
	if !strings.HasPrefix(frame, want) {
		t.Errorf("got\n%s", frame)
	}
}

func TestAFrameFitsAnyScreen(t *testing.T) {
	tallies := thousand(func(i int) string { return fmt.Sprint("code ", i) })
	d := &Display{printer: render.New(nil), latest: append(tallies, tallies...)}
	for _, size := range [][2]int{{80, 24}, {20, 6}, {1, 2}, {3, 3}, {200, 5000}} {
		frame, widths := d.frame(size[0], size[1])
		lines := len(widths)
		if lines != strings.Count(frame, "\n") || lines >= size[1] {
			t.Errorf("%v: %d lines", size, lines)
		}
		for line := range strings.Lines(frame) {
			if utf8.RuneCountInString(line) > size[0] {
				t.Errorf("%v: %q would wrap", size, line)
			}
		}
		if size[1] >= 24 && strings.Count(frame, "web998") != 2 {
			t.Errorf("%v: the failed node is not shown for both roles", size)
		}
	}
}

func TestATerminalIsRedrawnAndLeftClean(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen bytes.Buffer
		d := Start(&render.Printer{Writer: &screen, Terminal: true}, time.Minute)
		d.Update(thousand(settling))
		time.Sleep(1550 * time.Millisecond)
		d.Stop()
		frames := strings.Split(screen.String(), "\r\x1b[9A\x1b[J")
		if len(frames) != 3 || !strings.Contains(frames[1], "waited 1s of 1m") || frames[2] != "" {
			t.Errorf("got %q", frames)
		}
	})
}

func TestElsewhereEachChangeIsOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		d := Start(render.New(&log), time.Minute)
		for _, err := range []error{readiness.ErrPending, readiness.ErrPending, nil, nil} {
			d.Update([]readiness.Tally{{Answers: []readiness.Answer{{Node: "db1", Role: "db", Err: err}}}})
			time.Sleep(time.Second)
		}
		d.Stop()
		if want := "   0.0s  db on db1: pending\n   2.0s  db on db1: ready\n"; log.String() != want {
			t.Errorf("got\n%s", &log)
		}
	})
}

func TestObstaclesStayShort(t *testing.T) {
	lines := Obstacles(thousand(func(i int) string { return fmt.Sprint("cause ", i) }))
	if len(lines) != 22 || !strings.HasPrefix(lines[1], "  web998: failed") || !strings.Contains(lines[21], "315 more nodes") {
		t.Errorf("got %q", lines)
	}
}

func TestOldLocalEvidenceGetsALineOnlyIfItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		d := Start(render.New(&log), time.Minute)
		say := func(err error, lasting time.Duration) {
			d.Update([]readiness.Tally{{Answers: []readiness.Answer{{Node: "unix:/s", Role: "db", Statement: new(readiness.Statement), Err: err}}}})
			time.Sleep(lasting)
		}
		say(readiness.ErrPending, time.Second)
		say(readiness.ErrNoAnswer, 100*time.Millisecond)
		say(nil, 900*time.Millisecond)
		say(readiness.ErrNoAnswer, time.Second)
		say(nil, time.Second)
		say(readiness.ErrNoAnswer, 0)
		d.Stop()
		time.Sleep(time.Second)
		if want := "   0.0s  db: pending\n   1.1s  db: ready\n   2.5s  db: no fresh answer\n   3.0s  db: ready\n"; log.String() != want {
			t.Errorf("got\n%s", &log)
		}
	})
}

func TestASummaryAccountsForEveryNodeNeeded(t *testing.T) {
	for want, tally := range map[string]readiness.Tally{
		"db: 1 of 4 ready, 1 pending, 2 not heard of": {Role: "db", Need: 4, Ready: 1, Answers: []readiness.Answer{{Node: "a"}, {Node: "b", Err: readiness.ErrPending}}},
		"db: 0 of 4 ready":                            {Role: "db", Need: 4, Answers: []readiness.Answer{{Node: AllNodes, Err: readiness.ErrNoAnswer}}},
	} {
		if got := Summary(tally); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASoundNodeDoesNotReadLikeAnOutage(t *testing.T) {
	answer := func(node string, s readiness.Statement) readiness.Answer {
		s.ExpiresAt = time.Now().Add(time.Hour)
		return readiness.Answer{Node: node, Role: "web", Statement: &s, Err: s.Check("2", time.Now())}
	}
	var out bytes.Buffer
	Table(render.New(&out), []readiness.Tally{{Role: "web", Need: 4, Answers: []readiness.Answer{
		answer("a", readiness.Statement{Deployment: "2", State: readiness.Pending, Reason: readiness.Waiting, Serving: true}),
		answer("b", readiness.Statement{Deployment: "2", State: readiness.Pending, Reason: readiness.Trial, Serving: true}),
		answer("c", readiness.Statement{Deployment: "1", State: readiness.Pending, Reason: readiness.Waiting, Serving: true}),
		answer("d", readiness.Statement{Deployment: "2", State: readiness.Failed, Reason: readiness.NeverReady, LastGood: "1"}),
	}}})
	want := `web: 0 of 4 ready, 1 failed, 1 pending, 1 on trial, 1 awaiting fresh evidence
  a  serving, pending (waiting)
  b  serving, pending (trial)
  c  on deployment 1, not 2
  d  failed (never_ready); last good deployment: 1
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}

func TestAWatchTellsOfANewDeploymentAndOfARoleThatGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		d := Watch(render.New(&log))
		for _, id := range []string{"1", "1", "2"} {
			d.Update([]readiness.Tally{{Answers: []readiness.Answer{{Node: "db1", Role: "db", Statement: &readiness.Statement{Deployment: id}}}}})
		}
		d.Update([]readiness.Tally{})
		d.Stop()
		got := strings.ReplaceAll(log.String(), time.Now().Format(time.TimeOnly)+"  db on db1: ", "")
		if got != "ready, deployment 1\nready, deployment 2\nno such role any more\n" {
			t.Errorf("got\n%s", &log)
		}
	})
}

func TestCausesThatDifferInACountAreAlike(t *testing.T) {
	if Shape("restarted 3 times at 10.0.0.1:80") != Shape("restarted 12 times at 10.0.0.2:80") || Shape("got HTTP 500") == Shape("got HTTP 404") {
		t.Error("want counts and addresses passed over, and a status code kept")
	}
}

func TestAFailureGetsALineOnlyIfTheWaitGoesOn(t *testing.T) {
	for lasting, want := range map[time.Duration]string{0: "", time.Second: "   0.5s  db on db1: failed\n"} {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			d := Start(render.New(&log), time.Minute)
			d.Update([]readiness.Tally{{Answers: []readiness.Answer{{Node: "db1", Role: "db", Err: readiness.ErrFailed}}}})
			time.Sleep(lasting)
			d.Stop()
			time.Sleep(time.Second)
			if log.String() != want {
				t.Errorf("after %s: got %q", lasting, &log)
			}
		})
	}
}
