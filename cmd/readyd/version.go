package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

// version repeats the file VERSION, so that "go install" knows it too. The Makefile may set another.
var version = "0.3.0"

func newVersion() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print readyd's version",
		Example: "  readyd version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if asJSON {
				return printJSON(cmd, map[string]any{"version": version, "go": runtime.Version(), "platform": platform, "commands": commandNames(cmd.Root())})
			}
			fmt.Fprintf(cmd.OutOrStdout(), "readyd %s (%s, %s)\n", version, runtime.Version(), platform)
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

// commandNames lets a script see whether this readyd can do what it needs, whatever a packager called the version.
func commandNames(root *cobra.Command) (names []string) {
	for _, cmd := range root.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	return names
}
