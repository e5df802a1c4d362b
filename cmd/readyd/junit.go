package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/ui/junit"
	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/readiness"
)

// printJUnit prints the tallies, or else the failure to get any, which it then returns.
func printJUnit(cmd *cobra.Command, tallies []readiness.Tally, failure error) error {
	if failure != nil {
		tallies = []readiness.Tally{{Need: 1, Answers: []readiness.Answer{{Node: progress.Local, Err: failure}}}}
	}
	if err := junit.Write(cmd.OutOrStdout(), tallies); err != nil {
		return exitf(exitFailed, "cannot print the result: %w", err)
	}
	return failure
}

// failAs gives a CI server a report to show, also when nothing could be asked.
func failAs(cmd *cobra.Command, format string, failure error) error {
	if format == "junit" {
		return printJUnit(cmd, nil, failure)
	}
	return failure
}

// localTallies judges this host's statements as worst does.
func localTallies(statements []*readiness.Statement, deployment string) (tallies []readiness.Tally) {
	for _, s := range statements {
		a := readiness.Answer{Node: progress.Local, Role: s.Role, Statement: s}
		why := fmt.Sprintf("(%s): %s", s.Reason, s.Cause)
		switch {
		case deployment != "" && s.Deployment != deployment:
			a.Err = notCounted(fmt.Sprintf("on deployment %q, not %q", s.Deployment, deployment))
		case s.State == readiness.Failed:
			a.Err = fmt.Errorf("%w %s", readiness.ErrFailed, why)
		case s.State != readiness.Ready:
			a.Err = fmt.Errorf("%w %s", readiness.ErrPending, why)
		}
		t := readiness.Tally{Role: s.Role, Need: 1, Answers: []readiness.Answer{a}}
		if a.Err == nil {
			t.Ready = 1
		}
		tallies = append(tallies, t)
	}
	return tallies
}
