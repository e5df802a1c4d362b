package deploy

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/readiness"
)

// statusAfterFailure has the role's probes look at what a failed command has left, since "systemctl restart"
// says only that it failed. It falls back on the statement that it is given.
func (d *run) statusAfterFailure(ctx context.Context, s *readiness.Statement) *readiness.Statement {
	// A unit's probe reads the journal at most once a second.
	const pause, longest = time.Second, 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	for last := 0; ; {
		now := new(readiness.Statement)
		if d.Agent.Post(ctx, "/v1/roles/"+d.role+"/look", nil, now) != nil {
			return s
		}
		s = now
		// journald takes in systemd's word on a run and the run's own lines in either order.
		lines := journalLines(s)
		complete := lines <= last && !slices.ContainsFunc(s.Probes, awaitsJournal)
		if complete || !sleep.For(ctx, pause) {
			return s
		}
		last = lines
	}
}

// journalLines counts the lines that a role's units have printed.
func journalLines(s *readiness.Statement) (n int) {
	for _, p := range s.Probes {
		if p.Type == "service" && p.Output != "" {
			n += 1 + strings.Count(p.Output, "\n")
		}
	}
	return n
}

// awaitsJournal is true of a unit that has a failed run, or may have, and none of its lines yet.
// systemd may restart it before the probe has seen how that run ended.
func awaitsJournal(p readiness.Probe) bool {
	restarts := p.Values["restarts"]
	hasEnded := p.Values["last_exit"] != "" || restarts != "" && restarts != "0"
	return p.Type == "service" && p.Output == "" && (p.Result == readiness.Fail && hasEnded || p.Result == readiness.Unknown && restarts == "")
}
