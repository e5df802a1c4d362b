package deploy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/readiness"
)

// The ways in which a role may still get traffic after [LetTrafficLeave].
var (
	ErrReleased = errors.New("somebody released it while its traffic was leaving, so it is back in service")
	ErrNoTime   = errors.New("the time-out leaves no time for the role's notice, so it may still get traffic")
)

// LetTrafficLeave pauses for held roles, and for those that are held because they require one.
// It ends by limit, unless that is zero.
func LetTrafficLeave(ctx context.Context, agent *control.Client, roles []string, limit time.Time, say func(format string, args ...any)) error {
	traffic := Traffic{Clients: sockets.Established, Say: say}
	traffic.StillHeld = func(ctx context.Context) error {
		statements, err := agent.Statements(ctx, roles...)
		if i := slices.IndexFunc(statements, func(s *readiness.Statement) bool { return s.Hold == nil }); i >= 0 {
			return fmt.Errorf("%s: %w", roles[i], ErrReleased)
		}
		return err
	}
	all, err := agent.Statements(ctx)
	if err != nil {
		return err
	}
	for _, s := range all {
		if !slices.Contains(roles, s.Role) && (s.Reason != readiness.Held || s.Hold != nil) {
			continue
		}
		outline, err := agent.RoleTimings(ctx, s.Role)
		if errors.Is(err, control.ErrOldAgent) {
			return nil // it has no notice and no ports
		} else if err != nil {
			return err
		}
		traffic.Add(outline)
	}
	if !limit.IsZero() {
		left := max(time.Until(limit), 0)
		if traffic.Notice > left {
			return ErrNoTime
		}
		traffic.Linger = min(traffic.Linger, left-traffic.Notice)
	}
	return traffic.Leave(ctx)
}

// StatusAfterFailure has the role's probes look at what a failed command has left, since "systemctl restart"
// says only that it failed. It returns nil unless one of them fails.
func StatusAfterFailure(ctx context.Context, agent *control.Client, role string) *readiness.Statement {
	const pause, shortest, longest = 200 * time.Millisecond, 3 * time.Second, 20 * time.Second
	if answer, err := agent.Open(ctx, http.MethodPost, "/v1/roles/"+role+"/round", nil); err == nil {
		answer.Close()
	}
	var s *readiness.Statement
	some := func(is func(readiness.Probe) bool) bool { return slices.ContainsFunc(s.Probes, is) }
	for began := time.Now(); time.Since(began) < longest; {
		time.Sleep(pause)
		statements, err := agent.Statements(ctx, role)
		if err != nil {
			return nil
		}
		// A unit's probe takes a moment to get the journal's lines.
		s = statements[0]
		if !some(isUnit) || some(hasLines) || time.Since(began) > shortest && !some(hasEnded) {
			break
		}
	}
	if !some(fails) {
		return nil
	}
	return s
}

func fails(p readiness.Probe) bool    { return p.Result == readiness.Fail }
func isUnit(p readiness.Probe) bool   { return p.Type == "service" }
func hasLines(p readiness.Probe) bool { return isUnit(p) && p.Output != "" }

// hasEnded is true of a unit that has a failed run. systemd may restart it before the probe has seen how that ended.
func hasEnded(p readiness.Probe) bool {
	restarts := p.Values["restarts"]
	return isUnit(p) && fails(p) && (p.Values["last_exit"] != "" || restarts != "" && restarts != "0")
}
