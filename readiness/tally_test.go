package readiness

import (
	"errors"
	"testing"
	"time"
)

func TestOneKeyWithAndWithoutItsCertificateCountsOnce(t *testing.T) {
	answer := func(address, certName string) Answer {
		return Answer{Node: address, Role: "db", Statement: &Statement{Node: Node{ID: "one key"}, State: Ready, certName: certName}}
	}
	g := Goal{Roles: []string{"db"}}
	if got := g.tally([]Answer{answer("a", ""), answer("b", "db1")})[0]; got.Ready != 1 {
		t.Errorf("counted %d nodes", got.Ready)
	}
}

func TestARestartSinceReadyFailsOnlyTheGoalThatAsks(t *testing.T) {
	answer := Answer{Statement: &Statement{Role: "web", Deployment: "2", State: Ready, RestartsSinceReady: 1}}
	for _, c := range []struct {
		goal Goal
		want error
	}{
		{Goal{Deployment: "2"}, nil},
		{Goal{Deployment: "2", NoRestarts: true}, ErrFailed},
		{Goal{NoRestarts: true}, ErrFailed},
		{Goal{Deployment: "3", NoRestarts: true}, ErrPending},
	} {
		if got := c.goal.judge(answer, time.Time{}).Err; !errors.Is(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.goal, got, c.want)
		}
	}
}
