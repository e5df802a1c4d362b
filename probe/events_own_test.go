package probe

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/internal/traffic/tally"
)

// accessLog is a probe of phase trial on a log that is flushed every three seconds.
type accessLog struct {
	watchedLog
	buffered string
	seconds  int
}

func newAccessLog(t *testing.T, limit string) *accessLog {
	l := &accessLog{watchedLog: newWatchedLog(t, "phase = 'trial'", "forbid = ' 500 '", "per = 'GET'", "samples = 20", limit)}
	l.gets("")
	l.in.Span.Stage = Sliding
	l.is("pass", "")
	return l
}

// second lets one pass, in which readyd asks for path so often, and others add these lines.
func (l *accessLog) second(path string, own int, others string) Result {
	for range own {
		l.host.requests.note(l.in.Role, tally.Target{Path: path})
		l.buffered += "GET " + path + " 200 -\n"
	}
	l.buffered += others
	l.seconds++
	if l.seconds%3 == 0 {
		l.gets(l.buffered)
		l.buffered = ""
	}
	time.Sleep(time.Second)
	return l.run()
}

func (l *accessLog) enters(stage Stage, outOfPool bool) {
	l.in.Span, l.in.OutOfPool = Span{ID: l.in.Span.ID + 1, Stage: stage}, outOfPool
	if stage == Starting {
		l.in.BeganAt = time.Now()
	}
	l.run()
}

func TestATrialDoesNotPassOnHealthChecks(t *testing.T) {
	const check, user = "GET /ping 200 -\n", "GET / 200 -\n"
	for name, c := range map[string]struct {
		path          string
		own, balancer int
	}{
		"readyd's own":                  {"/healthz", 10, 0},
		"its own, on the users' path":   {"/", 10, 0},
		"a balancer's":                  {"/healthz", 0, 2},
		"a balancer's on readyd's path": {"/ping", 2, 5},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, checks := newAccessLog(t, "max = '1%'"), strings.Repeat(check, c.balancer)
				for range 2 {
					l.second(c.path, c.own, checks)
				}
				l.enters(Starting, c.balancer > 0)
				for range 9 {
					l.second(c.path, c.own, checks)
				}
				l.enters(TrialOver, false)
				for range 600 {
					if r := l.second(c.path, c.own/2, checks); outcomeOf(r) != "not yet" {
						t.Fatalf("after %d s it gave %+v", l.seconds, r)
					}
				}
				l.is("not yet", "may be readyd's own requests or a load balancer's health checks")
				for range 6 {
					l.second(c.path, c.own/2, checks+strings.Repeat(user, 15))
				}
				l.is("pass", "")
			})
		})
	}
}

func TestAPhaseInCapitalsIsATrialToo(t *testing.T) {
	l := newWatchedLog(t, "phase = 'Trial'", "forbid = ' 500 '", "per = 'GET'", "samples = 20", "max = '1%'")
	l.gets("")
	l.in.Span.Stage = TrialOver
	l.run()
	l.gets(strings.Repeat(`GET /healthz 200 "readyd"`+"\n", 50))
	l.is("not yet", "only 0 of 20 samples")
}

func TestALogThatShowsTheUserAgentIsCountedExactly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newAccessLog(t, "max = '1%'")
		l.enters(TrialOver, false)
		l.host.requests.note(l.in.Role, tally.Target{Path: "/"})
		l.run()
		l.gets(strings.Repeat(`"GET / HTTP/1.1" 200 "readyd"`+"\n", 50) + strings.Repeat(`"GET / HTTP/1.1" 200 "curl"`+"\n", 19))
		l.is("not yet", "only 19 of 20 samples so far, since 50 may be")
		l.gets(`"GET / HTTP/1.1" 200 "curl"` + "\n")
		l.is("pass", "")
	})
}

func TestHealthChecksDoNotThinOutErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newAccessLog(t, "max = '1%'")
		l.enters(TrialOver, false)
		l.gets(strings.Repeat(`GET /healthz 200 "readyd"`+"\n", 1000) + strings.Repeat("GET / 200 -\n", 20) + strings.Repeat("GET / 500 -\n", 5))
		l.is("not yet", "within its limit only with 1000 samples that may be health checks")
	})
}

func TestSlipsThatWouldNeverMatchAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		"type = 'log'\npath = '/l'\nforbid = \"\\bERROR\\b\"":                         "single quotes",
		"type = 'metric'\nurl = 'http://h/'\nmax = 1\nselect = 'a{code=\"5..\"}'":     "write =~",
		"type = 'metric'\nurl = 'http://h/'\nmax = 1\nselect = 'a{code=\"500|502\"}'": "write =~",
	} {
		if _, err := loadKeys(t, NewHost(), keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v", keys, err)
		}
	}
}
