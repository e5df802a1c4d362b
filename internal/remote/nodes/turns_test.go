package nodes

import (
	"fmt"
	"testing"

	"github.com/readyd/readyd/readiness"
)

func TestTurns(t *testing.T) {
	node := func(name, deployment string, state readiness.State, holders ...string) readiness.Answer {
		s := &readiness.Statement{Deployment: deployment, State: state}
		for _, by := range holders {
			s.Holds = append(s.Holds, readiness.Hold{By: by})
		}
		return readiness.Answer{Node: name, Statement: s}
	}
	got := fmt.Sprint(Turns([]readiness.Answer{
		node("parked", "1", readiness.Pending, "deploy", "hold"),
		node("b", "1", readiness.Ready),
		node("a", "1", readiness.Ready),
		node("halfway", "2", readiness.Pending, "deploy"),
		node("down", "1", readiness.Failed),
		node("died", "2", readiness.Failed),
	}, "2"))
	if want := "[{died current} {halfway broken} {down broken} {b ready} {a ready} {parked held}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHost(t *testing.T) {
	for entry, want := range map[string]string{
		"web1": "web1", "web1:9000": "web1", "[fd00::1]:7323": "fd00::1", "fd00::1": "fd00::1",
		"web1=10.0.0.1:9000": "10.0.0.1", "https://web1/readyd": "web1", "db5=https://gateway/db5": "db5",
	} {
		if got := Host(entry); got != want {
			t.Errorf("Host(%q) = %q, want %q", entry, got, want)
		}
	}
}
