package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// watchEvent is a line of status --watch --json.
type watchEvent struct {
	Time time.Time `json:"time"`
	Role string    `json:"role"`
	waitNode
}

// watch shows the verdicts until it is interrupted, and exits by the last that it showed.
func (r *remoteStatus) watch(cmd *cobra.Command, a *app, roles []string, format string) error {
	if format != "text" && format != "json" {
		return fmt.Errorf("--watch prints text or json, and --format %s is for one look", format)
	}
	monitor, err := r.monitor(cmd, a, roles)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	show := printEvents(cmd, stop)
	if format == "text" {
		display := progress.Watch(render.New(cmd.OutOrStdout()))
		defer display.Stop()
		show = display.Update
	}
	var latest []readiness.Tally
	if err := monitor(ctx, func(tallies []readiness.Tally) { latest = tallies; show(tallies) }); err != nil {
		return err
	}
	return exit(exitCodeFor(latest, gravest(latest)))
}

// printEvents returns a function that prints a line of JSON for each change, and calls stop if it cannot.
func printEvents(cmd *cobra.Command, stop func()) func([]readiness.Tally) {
	said, out := progress.Changes{}, json.NewEncoder(cmd.OutOrStdout())
	out.SetEscapeHTML(false)
	return func(tallies []readiness.Tally) {
		changed := said.Gone(tallies)
		for _, t := range tallies {
			for _, a := range t.Answers {
				if said.Note(a) {
					changed = append(changed, a)
				}
			}
		}
		for _, a := range changed {
			if out.Encode(watchEvent{time.Now().UTC(), a.Role, newWaitNode(a)}) != nil {
				stop()
			}
		}
	}
}

// gravest returns the kind of error that decides the exit code, or nil if every role is met.
func gravest(tallies []readiness.Tally) (verdict error) {
	if len(tallies) == 0 {
		return readiness.ErrNoAnswer
	}
	for _, t := range tallies {
		if t.Met() {
			continue
		}
		if verdict == nil {
			verdict = readiness.ErrPending
		}
		for _, a := range t.Answers {
			if progress.OutcomeOf(a.Err) > progress.OutcomeOf(verdict) {
				verdict = a.Err
			}
		}
	}
	return verdict
}
