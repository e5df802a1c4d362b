package probe

import (
	"maps"
	"testing"

	"github.com/readyd/readyd/internal/traffic/tally"
)

func TestAnotherRolesRequestsToTheSameAddressAreReadydsOwn(t *testing.T) {
	var requests ownRequests
	requests.of("shop")
	metrics, health := tally.Target{Address: "a:1", Path: "/metrics"}, tally.Target{Address: "a:1", Path: "/health"}
	requests.note("shop", metrics)
	requests.note("started", metrics)
	requests.note("started", health)
	requests.note("db", tally.Target{Address: "b:1", Path: "/"})
	if got := requests.of("shop"); !maps.Equal(got, map[tally.Target]float64{metrics: 2, health: 1}) {
		t.Errorf("got %v", got)
	}
}

func TestWhatAScriptFetchesFillsNoTrial(t *testing.T) {
	for command, path := range map[string]string{
		"echo curl -fs localhost:8000/health?full | grep -q .": "/health",
		`echo wget -qO- "https://shop.test"`:                   "/",
	} {
		l := newWatchedLog(t, "phase = 'trial'", "forbid = ' 500 '", "per = 'GET'", "samples = 2", "max = '1%'")
		script := subjectOn(t, l.host, "type = 'exec'", keyIs("command", command))
		l.gets("")
		l.in.Span.Stage = TrialOver
		l.run()
		for range 3 {
			script.passes(t)
			l.gets("GET " + path + " 200 curl\n")
			l.is("not yet", "only 0 of 2 samples")
		}
		l.gets("GET /cart 200 -\nGET /cart 200 -\n")
		l.is("pass", "")
	}
}
