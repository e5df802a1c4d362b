package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/readiness"
)

func TestACrowdThatHangsLeavesRoomUnderALowLimitOfFiles(t *testing.T) {
	const crowd, perRole = 1100, 10
	name := func(i int) (role, probe string) { return fmt.Sprint("hung", i/perRole), fmt.Sprint("p", i%perRole) }
	var toml strings.Builder
	toml.WriteString("[role.web]\nsettle = 0" + declare("web", "p", "interval = 1", "address = 'web:80'"))
	for i := range crowd {
		role, probe := name(i)
		toml.WriteString(declare(role, probe, "retry = 10", "timeout = 20", fmt.Sprintf("address = 'host%d:80'", i)))
	}
	hang := func(r *rig) {
		for i := range crowd {
			role, probe := name(i)
			r.with(role+"."+probe, func(s *service) { s.takes = time.Hour })
		}
	}
	// That is what 1,024 open files leave.
	lowLimit := func(r *rig) { r.limits = schedule.Limits{Connections: 104, Scripts: 17, Local: 52} }
	staysReady := func(r *rig) {
		before := r.expect("web", "ready")
		r.sleep(6 * time.Minute)
		if after := r.expect("web", "ready"); after.Sequence != before.Sequence {
			t.Errorf("the sound role was disturbed: %+v", r.history("web"))
		}
		for i := range crowd {
			role, probe := name(i)
			runs := r.runs(role + "." + probe)
			if !slices.ContainsFunc(runs, func(run seenRun) bool { return run.ended.Sub(run.started) >= 20*time.Second }) {
				t.Fatalf("%s.%s never had its full time-out in %d runs", role, probe, len(runs))
			}
			if r.statement(role).State == readiness.Ready {
				t.Fatalf("%s is ready", role)
			}
		}
	}
	inBubble(t, toml.String(), func(r *rig) {
		r.sleep(3 * time.Second)
		staysReady(r)
	}, lowLimit, hang)
	inBubble(t, toml.String(), func(r *rig) {
		r.sleep(time.Minute)
		hang(r)
		staysReady(r)
	}, lowLimit)
}
