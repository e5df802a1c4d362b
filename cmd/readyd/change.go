package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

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
		switch {
		case asJSON:
			return printJSON(cmd, answer)
		case answer.Changed:
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", args[0], c.done)
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %s; nothing changed\n", args[0], c.already)
		}
		var s readiness.Statement
		if cmd.Name() != "hold" && json.Unmarshal(answer.Statement, &s) == nil && s.Reason == readiness.Held {
			fmt.Fprintf(cmd.OutOrStdout(), "%s: still held: %s\n", args[0], s.Cause)
		}
		return nil
	}
	return cmd
}

// completeRole completes only the first argument.
func (a *app) completeRole(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeRoles(cmd, args, typed)
}
