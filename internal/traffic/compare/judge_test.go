package compare

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/traffic/compare/logline"
	"github.com/readyd/readyd/readiness"
)

func stored(t *testing.T, r Release) Release {
	t.Helper()
	form, err := r.Encode()
	if err == nil {
		r, err = Decode(form)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// lines adds to a Log what a function logs in each of its seconds.
func lines(l *Log, say func(second int) string) {
	var reader logline.Reader
	for second := range int(l.Seconds) {
		count := func(e logline.Event) { l.Add(e, float64(second), true) }
		for line := range strings.Lines(say(second)) {
			l.Bytes += float64(len(line))
			reader.Add(strings.TrimSpace(line), count)
		}
		reader.Pause(count)
	}
}

func always(text string) func(int) string { return func(int) string { return text } }

func answers(path string, status int, took float64) string {
	return strings.Repeat(fmt.Sprintf("::1 - - [] \"GET %s HTTP/1.1\" %d 500 %.3f\n", path, status, took), 3)
}

// scene is a trial of one minute that is over, of a program that was restarted and is as it was.
type scene struct {
	Trial
	before, after *Program
}

func newScene() *scene {
	program := func(root string, seconds float64) []Program {
		p := Program{Name: "shop", Trees: []Tree{{Root: root, Workers: []string{root + "a", root + "b"}, Code: "x", Folders: []string{"/srv/" + root}}}}
		p.Listeners, p.Age, p.CPU, p.Log = []string{"0.0.0.0:80"}, 1000, 10, NewLog(&Log{})
		p.Log.Seconds, p.Log.Journal = seconds, true
		for at := 0.0; at <= 60; at++ {
			p.Samples = append(p.Samples, Sample{At: at, Memory: 50 << 20, Files: 20, Threads: 4, Processes: 3, CPU: at / 100})
		}
		return []Program{p}
	}
	s := &scene{Trial: Trial{Elapsed: 60, Length: 60}}
	s.Before, s.After = Release{Deployment: "1", Programs: program("1", 600)}, Release{Deployment: "2", Programs: program("2", 60)}
	s.AtStart, s.before, s.after = s.Before, &s.Before.Programs[0], &s.After.Programs[0]
	return s
}

func (s *scene) logs(before, after func(int) string) {
	lines(&s.before.Log, before)
	lines(&s.after.Log, after)
}

func (s *scene) samples(change func(*Sample)) {
	for i := range s.after.Samples {
		change(&s.after.Samples[i])
	}
}

// inOvertime makes it a shorter trial whose overtime has run out.
func (s *scene) inOvertime() { s.Length = 40 }

const (
	ok      = readiness.NoWorse
	worse   = readiness.Worse
	unknown = readiness.Unreadable
	notSeen = readiness.NotSeen
)

func TestRules(t *testing.T) {
	site := answers("/", 200, 0.01) + answers("/order", 200, 0.02)
	for _, c := range []struct {
		signal, name string
		want         readiness.Judgement
		set          func(*scene)
	}{
		{"restart", "restarted", ok, func(*scene) {}},
		{"restart", "reloaded", ok, func(s *scene) { s.after.Trees[0].Root = "1" }},
		{"restart", "untouched", worse, func(s *scene) { s.after.Trees = s.before.Trees }},
		{"restart", "the same id", ok, func(s *scene) { s.after.Trees, s.After.Deployment = s.before.Trees, "1" }},
		{"restart", "the first id", ok, func(s *scene) { s.after.Trees, s.AtStart.Deployment = s.before.Trees, "" }},
		{"restart", "the first id, with new code", worse, func(s *scene) {
			s.after.Trees, s.AtStart.Deployment = slices.Clone(s.before.Trees), ""
			s.after.Trees[0].Code = "y"
		}},
		{"restart", "in the old folder", worse, func(s *scene) { s.after.Links = map[string]string{"/srv/current": "/srv/3"} }},
		{"restart", "a link to the release before", ok, func(s *scene) {
			s.after.Links = map[string]string{"/srv/current": "/srv/2", "/srv/previous": "/srv/1"}
		}},

		{"listeners", "one more", ok, func(s *scene) { s.after.Listeners = []string{"[::]:80", "0.0.0.0:81"} }},
		{"listeners", "narrower", worse, func(s *scene) { s.after.Listeners = []string{"127.0.0.1:80"} }},
		{"listeners", "lost", worse, func(s *scene) { s.after.Listeners = nil }},
		{"listeners", "another random port", ok, func(s *scene) {
			s.before.Unfixed, s.after.Unfixed = []string{"0.0.0.0:40001"}, []string{"0.0.0.0:40002"}
		}},
		{"listeners", "hidden", unknown, func(s *scene) { s.after.Listeners, s.after.Closed = nil, "no" }},

		{"crashes", "a fault", worse, func(s *scene) { s.after.Deaths.Faults = 1 }},
		{"crashes", "one kill", ok, func(s *scene) { s.after.Deaths.Killed = 1 }},
		{"crashes", "as often as before", ok, func(s *scene) {
			s.logs(always("worker exited on signal 11"), always("worker exited on signal 11"))
		}},
		{"crashes", "gone", worse, func(s *scene) { s.after.Trees, s.after.Absent = nil, 20 }},
		{"crashes", "started on demand", notSeen, func(s *scene) { s.after.Trees, s.after.Absent, s.after.MayRest = nil, 20, true }},
		{"crashes", "misspelt", unknown, func(s *scene) { s.before.Trees, s.after.Trees = nil, nil }},
		{"crashes", "a job fails", worse, func(s *scene) { s.After.Timers = []Timer{{Name: "a", Ran: true, Failure: "it exited 1"}} }},
		{"crashes", "a job still fails", ok, func(s *scene) {
			s.After.Timers = []Timer{{Name: "a", Ran: true, Failure: "it exited 1"}}
			s.Before.Timers = s.After.Timers
		}},

		{"errors", "a new kind", worse, func(s *scene) { s.logs(always("INFO a"), always("ERROR no basket")) }},
		{"errors", "a flood, after a release that ran for a second", worse, func(s *scene) {
			s.before.Log.Seconds = 1
			s.logs(always("INFO a"), always(strings.Repeat("ERROR no basket\n", 5)))
		}},
		{"errors", "other ids", ok, func(s *scene) { s.logs(always("ERROR order 1 is late"), always("ERROR order 22 is late")) }},
		{"errors", "reworded", ok, func(s *scene) { s.logs(always("ERROR order 1 is late"), always("ERROR delay in shipping 22")) }},
		{"errors", "a warning is now an error", ok, func(s *scene) { s.logs(always("WARNING order 1 is late"), always("ERROR order 2 is late")) }},
		{"errors", "far more", worse, func(s *scene) { s.logs(always("ERROR late"), always(strings.Repeat("ERROR late\n", 10))) }},
		{"errors", "more, for more work", ok, func(s *scene) {
			s.logs(always(site+"ERROR late\n"), always(strings.Repeat(site+"ERROR late\n", 10)))
		}},
		{"errors", "warnings", ok, func(s *scene) { s.logs(always("INFO a"), always("WARNING b")) }},
		{"errors", "one burst", ok, func(s *scene) {
			s.logs(always("INFO a"), func(second int) string { return strings.Repeat("ERROR b\n", 100*(1-min(second, 1))) })
		}},
		{"errors", "unreadable now", unknown, func(s *scene) { s.after.Log.Unreadable = "no" }},
		{"errors", "lost lines", unknown, func(s *scene) { s.after.Log.Lost, s.after.Log.LostAt = "no", 21 }},
		{"errors", "a whole trial after lost lines", ok, func(s *scene) { s.after.Log.Lost, s.after.Log.LostAt, s.Length = "no", 20, 40 }},
		{"growth", "before the trial's end", notSeen, func(s *scene) { s.Length = 0 }},
		{"cpu", "before the trial's end", notSeen, func(s *scene) { s.Length = 0 }},
		{"errors", "never readable", notSeen, func(s *scene) { s.before.Log.Unreadable, s.after.Log.Unreadable = "no", "no" }},
		{"errors", "just forgiven", unknown, func(s *scene) { s.after.Forgave = 55 }},

		{"requests", "the same", ok, func(s *scene) { s.logs(always(site), always(site)) }},
		{"requests", "one path fails", worse, func(s *scene) { s.logs(always(site), always(answers("/", 200, 0.01)+answers("/order", 500, 0))) }},
		{"requests", "one path is refused", worse, func(s *scene) { s.logs(always(site), always(answers("/", 200, 0.01)+answers("/order", 403, 0))) }},
		{"requests", "one path has moved", ok, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)+answers("/order", 301, 0)+answers("/basket", 200, 0.02)))
		}},
		{"requests", "one path has moved, in a busy hour", ok, func(s *scene) {
			s.logs(always(site), always(strings.Repeat(answers("/", 200, 0.01)+answers("/order", 301, 0), 5)))
		}},
		{"requests", "one path redirects to itself", worse, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)+strings.Repeat(answers("/order", 301, 0), 4)))
		}},
		{"requests", "one path has moved for now", ok, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)+answers("/order", 302, 0)+answers("/basket", 200, 0.02)))
		}},
		{"requests", "one path has moved to another host", ok, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)+answers("/order", 301, 0)))
		}},
		{"requests", "one path leads to a login", worse, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)+answers("/order", 302, 0)+answers("/users/sign_in", 200, 0.02)))
		}},
		{"requests", "one path leads nowhere, or to another host", unknown, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)+answers("/order", 302, 0)))
		}},
		{"requests", "one path hangs", worse, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)))
			s.samples(func(at *Sample) { at.Clients = 6 })
		}},
		{"requests", "one path hangs after its first answers", worse, func(s *scene) {
			s.logs(always(site), func(second int) string {
				if second == 0 {
					return site
				}
				return answers("/", 200, 0.01)
			})
			s.samples(func(at *Sample) { at.Clients = 3 * at.At })
		}},
		{"requests", "one path is no longer logged, and one client stays", ok, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)))
			s.samples(func(at *Sample) { at.Clients = 1 })
		}},
		{"requests", "one path is now two", ok, func(s *scene) {
			moved := answers("/", 200, 0.01) + answers("/order", 302, 0)
			s.logs(always(site), func(second int) string { return moved + answers([]string{"/authors", "/de"}[second%2], 200, 0.02) })
		}},
		{"cpu", "more work, of which lines were lost", ok, func(s *scene) {
			s.logs(always(site), always(site))
			s.after.Log.Lost, s.Length = "no", 40
			s.samples(func(at *Sample) { at.CPU, at.Packets = at.At/4, 100*at.At })
		}},
		{"requests", "one path's users have gone", ok, func(s *scene) { s.logs(always(site), always(answers("/", 200, 0.01))) }},
		{"requests", "one path is renamed, and connections are kept open", ok, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)+answers("/basket", 200, 0.02)))
			s.samples(func(at *Sample) { at.Clients = 6 })
		}},
		{"requests", "one path is blank, in gzip", worse, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)+strings.ReplaceAll(answers("/order", 200, 0), " 500 ", " 31 ")))
		}},
		{"requests", "bad input that failed is now refused", ok, func(s *scene) {
			s.logs(always(site+answers("/bad", 500, 0)), always(site+answers("/bad", 400, 0)))
		}},
		{"requests", "a scanner", ok, func(s *scene) { s.logs(always(site), always(site+strings.Repeat(answers("/order", 404, 0), 20))) }},
		{"requests", "slower", worse, func(s *scene) { s.logs(always(site), always(answers("/", 200, 0.01)+answers("/order", 200, 0.2))) }},
		{"requests", "slower on a crowded host", ok, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.15)+answers("/order", 200, 0.2)))
			s.samples(func(s *Sample) { s.Waited = s.At / 2 })
		}},
		{"requests", "none come", unknown, func(s *scene) { s.logs(always(site), always("")) }},
		{"requests", "only a balancer's come", unknown, func(s *scene) {
			s.logs(always(site), always(answers("/", 200, 0.01)))
			s.Checks = 3
		}},
		{"requests", "none ever came", notSeen, func(*scene) {}},

		{"work", "stopped", worse, func(s *scene) {
			s.logs(always("job 1 done"), always(""))
			s.before.Listeners = nil
			s.samples(func(s *Sample) { s.CPU = 0 })
		}},
		{"work", "has paused for longer than it used to", unknown, func(s *scene) {
			s.logs(func(second int) string { return strings.Repeat("job 1 done", 1-min(second%20, 1)) }, always(""))
		}},
		{"work", "logs less", ok, func(s *scene) { s.logs(always("job 1 done"), always("")) }},
		{"work", "idle before", notSeen, func(*scene) {}},

		{"growth", "a leak", worse, func(s *scene) { s.inOvertime(); s.samples(func(s *Sample) { s.Memory += s.At * 1e6 }) }},
		{"growth", "perhaps a leak", unknown, func(s *scene) { s.samples(func(s *Sample) { s.Memory += s.At * 1e6 }) }},
		{"growth", "a cache that has filled", ok, func(s *scene) { s.samples(func(s *Sample) { s.Memory += min(s.At, 25) * 1e7 }) }},
		{"growth", "descriptors", worse, func(s *scene) { s.samples(func(s *Sample) { s.Files += 10 * s.At }) }},
		{"growth", "clients", ok, func(s *scene) { s.samples(func(s *Sample) { s.Files, s.Clients = s.Files+10*s.At, 10*s.At }) }},
		{"growth", "a flood", worse, func(s *scene) { s.samples(func(s *Sample) { s.Logged = s.At * 1e6 }) }},

		{"cpu", "a spin", worse, func(s *scene) { s.samples(func(s *Sample) { s.CPU = s.At }) }},
		{"cpu", "start-up", ok, func(s *scene) { s.samples(func(s *Sample) { s.CPU += min(s.At, 25) }) }},
		{"cpu", "more work", ok, func(s *scene) {
			s.logs(always(site), always(strings.Repeat(site, 30)))
			s.samples(func(s *Sample) { s.CPU *= 30 })
		}},

		{"host", "lost", worse, func(s *scene) { s.After.Host.Lost = map[string]float64{"a": 20} }},
		{"host", "being restarted", unknown, func(s *scene) { s.Before.Host.Snapshot, s.After.Host.Lost = []byte("{}"), map[string]float64{"a": 2} }},
		{"host", "accepted", readiness.Accepted, func(s *scene) { s.After.Host.Lost, s.Accept = map[string]float64{"a": 20}, []string{"host"} }},
		{"host", "ignored", notSeen, func(s *scene) { s.After.Host.Lost, s.Ignore = map[string]float64{"a": 20}, []string{"host"} }},
	} {
		s := newScene()
		c.set(s)
		row := Judge(&s.Trial)[slices.Index(readiness.Signals(), c.signal)]
		if row.Judgement != c.want || row.Judgement != ok && row.Cause == "" {
			t.Errorf("%s, %s: want %s, got %+v", c.signal, c.name, c.want, row)
		}
	}
}

func TestOnlyADetailQuotesALog(t *testing.T) {
	s := newScene()
	s.logs(always(answers("/hunter", 200, 0.01)+"ERROR hunter is late\nsent hunter"), always(answers("/hunter", 500, 0)+"ERROR hunter is late\nERROR no key for hunter"))
	form, _ := s.Before.Encode()
	details := 0
	for _, row := range Judge(&s.Trial) {
		form += row.Before + row.After + row.Cause
		details += strings.Count(row.Detail, "hunter")
	}
	if strings.Contains(form, "hunter") || details != 2 {
		t.Errorf("%d details quote it, and this is stored or published: %s", details, form)
	}
}

func TestEndlessPathsAndMessagesTakeBoundedRoom(t *testing.T) {
	word := func(n int) string { return strings.Map(func(r rune) rune { return r - '0' + 'a' }, fmt.Sprint(n+10)) }
	s := newScene()
	lines(&s.before.Log, always(answers("/order", 200, 0.01)))
	s.after.Log = NewLog(&s.before.Log)
	s.after.Log.Seconds, s.after.Log.Journal = 60, true
	lines(&s.after.Log, func(second int) (text string) {
		for i := range 100 {
			w := word(100*second + i)
			text += answers("/"+w+"/"+w, 200, 0.01) + "ERROR " + w + "\n" + w + "\n"
		}
		if second > 30 {
			text += answers("/order", 500, 0)
		}
		return text
	})
	if l := s.after.Log; len(l.Routes) > maxRoutes || len(l.Kinds) > maxKinds || len(l.Chores) > maxChores {
		t.Errorf("%d routes, %d kinds and %d chores", len(l.Routes), len(l.Kinds), len(l.Chores))
	}
	if row := Judge(&s.Trial)[slices.Index(readiness.Signals(), "requests")]; row.Detail != "GET /order" {
		t.Errorf("they hid a path that fails: %+v", row)
	}
}

func TestTheStoredFormOpens(t *testing.T) {
	form, err := os.ReadFile("../../../testdata/stored/compare-1.json")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Decode(string(form))
	if again, _ := r.Encode(); err != nil || again != strings.TrimSpace(string(form)) {
		t.Errorf("it reads as %s, %v", again, err)
	}
	if _, err := Decode(`{"version":2}`); err == nil {
		t.Error("a later version was read")
	}
}
