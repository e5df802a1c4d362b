package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// change is a command that the agent carries out on a role.
type change struct {
	request any
	// What to print if it did, or did not, change anything.
	done, already string
}

// roleCommand completes cmd as a command whose first argument is a role.
func (a *app) roleCommand(cmd *cobra.Command, describe func(args []string) change) *cobra.Command {
	var asJSON bool
	jsonFlag(cmd, &asJSON)
	cmd.GroupID = groupOperate
	cmd.ValidArgsFunction = a.completeRole
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c := describe(args)
		answer, err := a.control().Command(cmd.Context(), args[0], cmd.Name(), c.request)
		if err != nil {
			return agentError(err)
		}
		defer printNotes(cmd.ErrOrStderr(), answer.Notes)
		return c.print(cmd, args[0], answer, asJSON)
	}
	return cmd
}

func (c change) print(cmd *cobra.Command, role string, answer control.Answer, asJSON bool) error {
	switch {
	case asJSON:
		return printJSON(cmd, answer)
	case answer.Changed:
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", role, c.done)
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %s; nothing changed\n", role, c.already)
	}
	takesOut := cmd.Name() == "hold" || cmd.Name() == "prepare" && cmd.Flags().Changed("as")
	if !takesOut && answer.After.Reason == readiness.Held {
		fmt.Fprintf(cmd.OutOrStdout(), "%s: still held: %s\n", role, render.Safe(answer.After.Cause))
	}
	return nil
}

// completeRole completes only the first argument.
func (a *app) completeRole(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeRoles(cmd, args, typed)
}
