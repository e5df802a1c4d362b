package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

// version is set by the Makefile.
var version = "devel"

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
				return printJSON(cmd, map[string]string{"version": version, "go": runtime.Version(), "platform": platform})
			}
			fmt.Fprintf(cmd.OutOrStdout(), "readyd %s (%s, %s)\n", version, runtime.Version(), platform)
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
