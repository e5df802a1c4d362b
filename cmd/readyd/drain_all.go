package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/readiness"
)

// drainAll takes every role out of service, or else none.
func (a *app) drainAll(cmd *cobra.Command, timeout time.Duration) (err error) {
	ctx := cmd.Context()
	var limit time.Time
	if timeout > 0 {
		limit = time.Now().Add(timeout)
	}
	before, err := fetchStatements(ctx, a.control(), nil)
	if err != nil || len(before) == 0 {
		return err
	}
	// Two nodes that took their roles in different orders could each wait for the other.
	slices.SortFunc(before, func(a, b *readiness.Statement) int { return strings.Compare(a.Role, b.Role) })
	var roles, clustered []string
	for _, s := range before {
		timings, err := a.control().RoleTimings(ctx, s.Role)
		roles = append(roles, s.Role)
		switch {
		case err != nil:
			return agentError(err)
		case timings.Drains:
			clustered = append(clustered, s.Role)
		case slices.ContainsFunc(s.Probes, func(p readiness.Probe) bool { return p.Type == "quorum" }):
			return exitf(exitUsage, "role %s has a quorum probe and no drain table, so all its members could stop at once; add [role.%[1]s.drain]", s.Role)
		}
	}
	lock, err := deploy.Lock(ctx, a.control(), roles...)
	if err != nil {
		return agentError(err)
	}
	defer lock.Close()
	if before, err = fetchStatements(ctx, a.control(), roles); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = exitf(codeOf(err), "%w", errors.Join(err, a.undoDrainAll(cmd, before)))
		}
	}()

	for _, role := range clustered {
		var req drain.Request
		if timeout > 0 {
			req.Timeout = max(time.Until(limit).Round(time.Millisecond), time.Millisecond)
		}
		result, err := a.runDrain(cmd, role, req)
		if err != nil {
			return err
		} else if result.Step != drain.Granted {
			result.Held = false // not for long
			return endDrain(cmd, role, result, false)
		}
		sayOf(cmd, role)("drained")
	}
	// These come last, so that they serve while the others wait for their turn.
	for _, s := range before {
		if s.HeldBy(protocol.ByDrain) != nil || slices.Contains(clustered, s.Role) {
			continue
		}
		if _, err := a.tell(ctx, s.Role, "hold", protocol.Hold{By: protocol.ByDrain, Why: "the whole host is drained"}); err != nil {
			return err
		}
		sayOf(cmd, s.Role)("held, as it has no drain table")
	}
	if err := a.letTrafficLeave(cmd, limit, roles...); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "every role is out of service, and this node may be stopped now")
	return nil
}

// undoDrainAll lifts the holds that were not there before.
func (a *app) undoDrainAll(cmd *cobra.Command, before []*readiness.Statement) error {
	ctx := context.WithoutCancel(cmd.Context())
	for _, was := range before {
		if was.HeldBy(protocol.ByDrain) != nil {
			continue
		}
		if answer, err := a.tell(ctx, was.Role, "release", protocol.Release{Holder: protocol.ByDrain}); err != nil {
			return errors.Join(err, errors.New("some roles may stay held until readyd release --all --only-drained"))
		} else if answer.Changed {
			sayOf(cmd, was.Role)("released again")
		}
	}
	return nil
}
