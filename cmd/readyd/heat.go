package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/text"
)

func newHeat(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "heat",
		GroupID: groupJudge,
		Short:   "Answer an OpenStack Heat stack",
		Example: `  readyd wait web; readyd heat signal --url "$url" --token-file token --exit-code $?`,
		// Without this, a mistyped command would print the help and exit 0.
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("a command is missing; use signal or hook")
			}
			return fmt.Errorf("unknown command %q; %s", args[0], text.Suggest(args[0], []string{"signal", "hook"}))
		},
	}
	cmd.AddCommand(newHeatSignal(a), newHeatHook(a))
	return cmd
}
