package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// A Nagios plugin's exit codes, which differ from readyd's.
const (
	nagiosOK = iota
	nagiosWarning
	nagiosCritical
	nagiosUnknown
)

// asksForNagios reads the command line itself, since a wrong flag ends its parsing.
// Nagios would take the exit code of wrong usage for CRITICAL.
func asksForNagios(cmd *cobra.Command, args []string) bool {
	i := slices.Index(args, "--format") + 1
	return cmd.Name() == "status" && (slices.Contains(args, "--format=nagios") || i > 0 && i < len(args) && args[i] == "nagios")
}

// printNagios reports verdicts, or the failure to get them, as a Nagios plugin does.
func printNagios(cmd *cobra.Command, statements []*readiness.Statement, deployment string, failure error) error {
	if failure != nil {
		return nagiosLine(cmd, nagiosUnknown, failure.Error(), "")
	}
	counts := map[int]int{}
	var parts []string
	for _, s := range statements {
		code := worst([]*readiness.Statement{s}, deployment)
		counts[code]++
		if deployment != "" && s.Deployment != deployment {
			parts = append(parts, fmt.Sprintf("%s is on deployment %q", s.Role, s.Deployment))
		} else if code != exitReady {
			parts = append(parts, fmt.Sprintf("%s %s: %s", s.Role, render.Verdict(s.State, s.Reason), s.Cause))
		}
	}
	if len(parts) == 0 {
		parts = append(parts, count(len(statements), "role")+" ready")
	}
	code := map[int]int{exitReady: nagiosOK, exitPending: nagiosWarning, exitFailed: nagiosCritical}[worst(statements, deployment)]
	return nagiosLine(cmd, code, strings.Join(parts, "; "),
		fmt.Sprintf(" | ready=%d pending=%d failed=%d", counts[exitReady], counts[exitPending], counts[exitFailed]))
}

func nagiosLine(cmd *cobra.Command, code int, summary, performance string) error {
	label := [...]string{"OK", "WARNING", "CRITICAL", "UNKNOWN"}[code]
	// A bar would start the performance data.
	fmt.Fprintf(cmd.OutOrStdout(), "READYD %s - %s%s\n", label, strings.ReplaceAll(render.Safe(summary), "|", "/"), performance)
	return exit(code)
}
