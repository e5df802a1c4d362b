package probe

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/internal/traffic/tail"
	"github.com/readyd/readyd/internal/traffic/tally"
	"github.com/readyd/readyd/readiness"
)

func ruleOf(t *testing.T, keys ...string) *eventRule {
	return &newSubject(t, append(keys, "type = 'metric'\nurl = 'http://a'\nselect = 'bad'")...).checker.(*counterProbe).rule
}

// outcomeOf words a result as "pass", "fail", "unknown" or "not yet".
func outcomeOf(r Result) string {
	if r.Gap == TooFewSamples {
		return "not yet"
	}
	return string(r.Outcome)
}

// Looking after every error is the most that a sound release can be exposed to.
func TestTrialsOfAThousandRequests(t *testing.T) {
	rule := ruleOf(t, "per = 'all'", "max = 0.01", "samples = 1000")
	trials := func(share float64) (passed, failedEarly, latest int) {
		random := rand.New(rand.NewPCG(11, uint64(share*1000)))
	next:
		for range 1000 {
			var seen tally.Count
			for seen.Total < 1000 {
				seen.Total++
				if random.Float64() >= share {
					continue
				}
				seen.Hits++
				if rule.judgeCount(seen, 0, Input{Span: Span{Stage: OnTrial}}).Outcome == readiness.Fail {
					failedEarly, latest = failedEarly+1, max(latest, int(seen.Total))
					continue next
				}
			}
			if rule.judgeCount(seen, 0, Input{Span: Span{Stage: TrialOver}}).Outcome == readiness.Pass {
				passed++
			}
		}
		t.Logf("%v errors: %d passed, and %d failed early, the latest at request %d", share, passed, failedEarly, latest)
		return passed, failedEarly, latest
	}
	if passed, _, _ := trials(0.005); passed < 950 {
		t.Errorf("with 0.5%% errors only %d of 1000 passed", passed)
	}
	if _, early, _ := trials(0.01); early > 2 {
		t.Errorf("at the very limit %d of 1000 failed early", early)
	}
	if passed, _, _ := trials(0.03); passed > 0 {
		t.Errorf("with 3%% errors %d of 1000 passed", passed)
	}
	if _, early, latest := trials(0.3); early < 1000 || latest > 200 {
		t.Errorf("with 30%% errors %d of 1000 failed early, the latest at request %d", early, latest)
	}
}

func TestEachStageJudgesACount(t *testing.T) {
	const share, floor, mean, rate = "per = 'all'\nmax = 0.01", "per = 'all'\nmin = 0.99", "per = 'all'\nmax = 0.2", "per = '1m'\nmin = 2\nmax = 10"
	for _, c := range []struct {
		keys        string
		hits, total float64
		over        time.Duration
		want        string // when starting, on trial, after it, and sliding
	}{
		{share, 0, 0, 0, "not yet, not yet, not yet, pass"},
		{share, 0, 99, 0, "not yet, not yet, not yet, pass"},
		{share, 1, 100, 0, "pass, pass, pass, pass"},
		{share, 3, 3, 0, "not yet, not yet, not yet, pass"},
		{share, 3, 100, 0, "not yet, not yet, fail, pass"},
		{share, 9, 30, 0, "fail, fail, fail, pass"},
		{share, 9, 0, 0, "fail, fail, fail, pass"},
		{share, 30, 100, 0, "fail, fail, fail, fail"},
		{share, 450, 30000, 0, "fail, fail, fail, fail"},
		{"per = 'all'\nmax = 0", 1, 500, 0, "fail, fail, fail, pass"},
		{floor, 97, 100, 0, "not yet, not yet, fail, pass"},
		{floor, 70, 100, 0, "fail, fail, fail, fail"},
		{mean, 30.5, 20, 0, "not yet, not yet, not yet, pass"},
		{mean, 30.5, 100, 0, "fail, not yet, fail, fail"},
		{rate, 0, 0, time.Second, "not yet, not yet, not yet, pass"},
		{rate, 5, 0, time.Second, "not yet, not yet, not yet, pass"},
		{rate, 11, 0, time.Second, "fail, not yet, fail, fail"},
		{rate, 11, 0, 2 * time.Minute, "pass, pass, pass, pass"},
		{rate, 3, 0, 2 * time.Minute, "fail, not yet, fail, fail"},
	} {
		rule := ruleOf(t, c.keys)
		var got []string
		for _, stage := range []Stage{Starting, OnTrial, TrialOver, Sliding} {
			got = append(got, outcomeOf(rule.judgeCount(tally.Count{Hits: c.hits, Total: c.total}, c.over, Input{Span: Span{Stage: stage}})))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestWindowForgetsAndKeepsItsFigure(t *testing.T) {
	rule := ruleOf(t, "per = 'all'", "max = 0.01")
	synctest.Test(t, func(t *testing.T) {
		in := Input{Span: Span{Stage: Sliding}}
		c := rule.newCount(in.Span, time.Now(), tally.Count{}, alarm{})
		c.add(tally.Count{Hits: 50, Total: 100})
		if r := rule.judgeSpan(&c, in); r.Outcome != readiness.Fail || c.alarm.Hits != 50 {
			t.Fatalf("gave %+v", r)
		}
		time.Sleep(4 * time.Minute)
		resumed := rule.newCount(in.Span, time.Now(), tally.Count{}, c.alarm)
		if r := rule.judgeSpan(&resumed, in); r.Outcome != readiness.Fail || resumed.alarm != c.alarm {
			t.Errorf("after a restart of the agent it gave %+v", r)
		}
		time.Sleep(time.Minute)
		if r := rule.judgeSpan(&resumed, in); r.Outcome != readiness.Pass || r.Figure.Value != 0.5 {
			t.Errorf("once all was quiet it gave %+v", r)
		}
	})
}

func TestStoredMemosOpen(t *testing.T) {
	stored := func(name string) Input {
		memo, err := os.ReadFile("../testdata/stored/" + name)
		succeeds(t, err)
		return Input{Span: Span{Memo: string(memo)}}
	}
	metric := newSubject(t, "type = 'metric'\nurl = 'http://shop/metrics'\nsocket = '/run/x'\nselect = 'bad'\nper = 'all'\nmax = 0.01").checker.(*counterProbe)
	for _, name := range []string{"metric-1.json", "metric-2.json"} {
		metric.resume(stored(name))
		if s := metric.span; s.count.sum != (tally.Count{Hits: 30, Total: 100}) || s.less.Hits != 5 || s.counters.Last.Started != 1700000900 || !s.named {
			t.Errorf("%s goes on from %+v", name, s.saved)
		}
	}
	for _, name := range []string{"log-1.json", "log-2.json"} {
		log := newSubject(t, "type = 'log'\npath = '/var/log/shop.log'\nexpect = 'up'\nforbid = 'bad'").checker.(*logProbe)
		succeeds(t, log.resume(t.Context(), stored(name)))
		if s := log.span; !s.matched() || s.count.sum.Hits != 1 || s.saved.From.Files[0].Offset != 4 || s.saved.To.Files[0].Inode != 10018995 {
			t.Errorf("%s goes on from %+v", name, s.saved)
		}
	}
}

func TestLogGoesOnFromAMemoOfVersion1(t *testing.T) {
	l := newWatchedLog(t, "expect = 'up'", "forbid = 'bad'", "max = 5")
	l.gets("old\nup bad\nbad\n")
	sample, err := os.ReadFile("../testdata/stored/log-1.json")
	succeeds(t, err)
	end, err := tail.End(t.Context(), tail.Log{Path: l.path})
	succeeds(t, err)
	l.in.Span.Memo = strings.NewReplacer(
		"1:ff85ec644b33", memoKey(l.path), "10018995", fmt.Sprint(end.Files[0].Inode), "1798205147612639099", fmt.Sprint(end.Files[0].Born),
		"897828930", fmt.Sprint(crc32.ChecksumIEEE([]byte("old\nup bad\n"))),
	).Replace(string(sample))
	if r := l.is("pass", ""); r.Values["forbidden"] != "2" {
		t.Errorf("the values are %v", r.Values)
	}
}
