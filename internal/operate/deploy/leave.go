package deploy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/readiness"
)

// The ways in which a role may still get traffic after [LetTrafficLeave].
var (
	ErrReleased = failf("somebody released it while its traffic was leaving, so it is back in service")
	ErrNoTime   = failf("the time-out leaves no time for the role's notice, so it may still get traffic")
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
		timings, err := agent.RoleTimings(ctx, s.Role)
		if err != nil {
			return err
		}
		traffic.Add(timings)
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
