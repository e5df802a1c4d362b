package probe

import (
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestReadydsOwnRequestsAreNoSamples(t *testing.T) {
	for name, c := range map[string]struct {
		countsHealth, countsScrapes bool
		clients                     func(dice *rand.Rand) float64
		least, most                 float64 // of the samples that are left, as a share of the clients' requests
	}{
		"no clients, all counted":    {true, true, func(*rand.Rand) float64 { return 0 }, 0, 0},
		"no clients, health counted": {true, false, func(*rand.Rand) float64 { return 0 }, 0, 0},
		"clients, all counted":       {true, true, func(d *rand.Rand) float64 { return float64(d.IntN(4)) }, 1, 1},
		"few clients, none counted":  {false, false, func(d *rand.Rand) float64 { return float64(d.IntN(3)) }, 1, 1},
		"many clients, none counted": {false, false, func(*rand.Rand) float64 { return 100 }, 0.9, 1},
	} {
		var share ownShare
		dice, counts := rand.New(rand.NewPCG(1, 1)), map[string]float64{"health": 40, "errors": 7}
		total, clients, own := 0.0, 0.0, share.advance(counts, 0)
		for range 120 {
			health, more := float64(2+dice.IntN(2)), c.clients(dice)
			counts["health"], counts["errors"], clients, total = counts["health"]+health, counts["errors"]+1, clients+more, total+more
			if c.countsHealth {
				total += health
			}
			if c.countsScrapes {
				total++
			}
			own = share.advance(counts, total)
		}
		if left := total - own; left < c.least*clients || left > c.most*clients {
			t.Errorf("%s: %v samples are left of %v, for %v real requests", name, left, total, clients)
		}
	}
}

func TestATrialDoesNotPassOnHealthChecks(t *testing.T) {
	l := newWatchedLog(t, "forbid = ' 500'", "per = 'GET'", "max = '1%'", "samples = 10")
	requests := l.Probe.checker.(*logProbe).rule.own
	l.gets("")
	l.in.Span.Stage = OnTrial
	l.is("not yet", "only 0 of 10")
	for range 50 {
		requests.note(l.in.Role, "health")
		l.gets("GET /healthz 200\n")
	}
	l.in.Span.Stage = TrialOver
	l.is("not yet", "only 0 of 10 samples so far, since 50 may be readyd's own")
	l.gets(strings.Repeat("GET / 200\n", 10))
	l.is("pass", "")
}

func TestARollbackIsNotBlamedForWhatTheBadReleaseKeptLogging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newWatchedLog(t, "forbid = 'ERROR'")
		l.gets("")
		l.prepare()
		l.gets("12:00:00 ERROR no licence\n12:00:00 ERROR no licence\n")
		l.is("fail", "all came between prepare and begin")
		for range 2 {
			time.Sleep(time.Second)
			l.gets(time.Now().Format(time.TimeOnly) + " ERROR lost order 17\n")
			l.is("fail", "over max")
		}
		l.prepare()
		l.gets("12:00:09 ERROR lost order 18\n")
		l.is("pass", "")
		l.reload()
		l.is("pass", "")
		l.gets("12:00:10 ERROR lost order 19\n")
		l.is("fail", "is 1,")

		// What was logged only at a start is never passed over.
		l.prepare()
		l.gets("12:00:20 ERROR no licence\n")
		l.is("fail", "is 1,")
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
