package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

func printStatements(cmd *cobra.Command, statements []*readiness.Statement) {
	out := render.New(cmd.OutOrStdout())
	for i, s := range rootsFirst(statements) {
		if i > 0 {
			fmt.Fprintln(out)
		}
		out.Statement(s.Role, s)
	}
}

// blockedBy names the required role that a statement's cause blames, if it blames one.
func blockedBy(s *readiness.Statement) string {
	if rest, ok := strings.CutPrefix(s.Cause, "requires role "); ok {
		role, _, _ := strings.Cut(rest, ",")
		return role
	}
	return ""
}

// rootsFirst puts a role before those that it holds up, and otherwise keeps the order.
func rootsFirst(statements []*readiness.Statement) (ordered []*readiness.Statement) {
	placed := map[string]bool{}
	var place func(role string)
	place = func(role string) {
		if i := indexOfRole(statements, role); i >= 0 && !placed[role] {
			placed[role] = true
			place(blockedBy(statements[i]))
			ordered = append(ordered, statements[i])
		}
	}
	for _, s := range statements {
		place(s.Role)
	}
	return ordered
}

func indexOfRole(statements []*readiness.Statement, role string) int {
	return slices.IndexFunc(statements, func(s *readiness.Statement) bool { return s.Role == role })
}

// blockers fetches the other roles that hold these up, since the root cause is among their probes.
func blockers(ctx context.Context, agent *control.Client, statements []*readiness.Statement) []*readiness.Statement {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	all := slices.Clone(statements)
	for i := 0; i < len(all); i++ {
		if role := blockedBy(all[i]); role != "" && indexOfRole(all, role) < 0 {
			found, _ := fetchStatements(ctx, agent, []string{role}) // the verdict stands without it
			all = append(all, found...)
		}
	}
	return all[len(statements):]
}

// printTroubles adds what is wrong beside the verdicts. It does not change the exit code.
func printTroubles(cmd *cobra.Command, agent *control.Client, statements []*readiness.Statement, deployment string) {
	var lines []string
	for _, s := range statements {
		if deployment != "" && s.Deployment != deployment {
			lines = append(lines, fmt.Sprintf("role %s is on deployment %q, not %q", s.Role, s.Deployment, deployment))
		}
	}
	if rejected := false; agent.Get(cmd.Context(), "/v1/rejected", &rejected) == nil && rejected {
		lines = append(lines, "the last reload was rejected, so an older configuration is in force; run readyd reload to see why")
	}
	var reports []publish.Status
	_ = agent.Get(cmd.Context(), "/v1/reports", &reports) // the verdicts are already out
	for _, r := range reports {
		if r.Behind {
			lines = append(lines, fmt.Sprintf("report %s (%s) is behind, for %s: %s", r.Name, r.Type, text.Duration(time.Since(r.BehindSince)), r.Error))
		}
	}
	if log := new(protocol.LogHealth); agent.Get(cmd.Context(), "/v1/log", log) == nil && log.Stalled {
		lines = append(lines, fmt.Sprintf("nothing is reading the agent's log; %s dropped so far", count(int(log.Dropped), "line")))
	}
	if refusal, ok := errors.AsType[*protocol.Refusal](agent.Get(cmd.Context(), "/healthz", new(any))); ok {
		lines = append(lines, refusal.Message)
	}
	out := render.New(cmd.OutOrStdout())
	for i, line := range lines {
		if i == 0 {
			fmt.Fprintln(out)
		}
		out.Print(render.Line{Text: render.Safe(line), Colour: render.Yellow})
	}
}
