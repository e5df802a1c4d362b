package engine

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// check runs a Check beside the rig's agent, which has no roles.
func (r *rig) check(toml string, c Check) []*readiness.Statement {
	r.write(toml)
	plan, err := r.load()
	r.must(err)
	got, err := c.Run(background, plan, r.machine())
	r.must(err)
	return got
}

func TestCheckGivesUpOnAProbeThatIsStuck(t *testing.T) {
	inBubble(t, "", func(r *rig) {
		defer r.stick("web.port")()
		if s := r.check(declare("web", "port"), Check{Once: true})[0]; s.State != readiness.Failed || !strings.Contains(s.Cause, "stuck") {
			t.Errorf("got %s: %s", s.State, s.Cause)
		}
	})
}

func TestCheckRunsEachProbeOnceHoweverLongTheOthersTake(t *testing.T) {
	inBubble(t, "", func(r *rig) {
		r.with("web.slow", func(s *service) { s.takes = time.Minute })
		toml := "[role.web]\ntrial = 60\nrequires = 'db'" + declare("web", "slow", "timeout = 90") + declare("db", "quick", "interval = 1")
		s := r.check(toml, Check{Once: true, Roles: []string{"web"}, Deployment: "v1"})[0]
		if runs := len(r.runs("db.quick")); s.State != readiness.Ready || runs != 1 {
			t.Errorf("%s (%s), after %d runs", s.State, s.Cause, runs)
		}
	})
}

// stick makes a service's runs ignore their context, as on a dead mount, until free is called.
func (r *rig) stick(name string) (free func()) {
	mount := make(chan struct{})
	r.with(name, func(s *service) {
		s.check = func(context.Context, probe.Input) probe.Result {
			<-mount
			return probe.Pass()
		}
	})
	return func() { close(mount) }
}
