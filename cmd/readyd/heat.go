package main

import (
	"github.com/spf13/cobra"
)

func newHeat(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "heat",
		GroupID: groupJudge,
		Short:   "Answer an OpenStack Heat stack",
		Example: `  readyd wait web; readyd heat signal --url "$url" --token-file token --exit-code $?`,
		RunE:    askForCommand("signal", "hook"),
	}
	cmd.AddCommand(newHeatSignal(a), newHeatHook(a))
	return cmd
}
