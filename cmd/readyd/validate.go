package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/agent"
	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/ui/render"
)

func newValidate(a *app) *cobra.Command {
	var path string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "validate",
		GroupID: groupAgent,
		Short:   "Check the configuration, and run nothing",
		Example: "  readyd validate --config /etc/readyd",
		Args:    noConfigArgument,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path = a.findConfig(cmd, path)
			cfg, err := agent.Validate(agent.Options{Config: path})
			if asJSON {
				return printValidity(cmd, cfg, err)
			}
			if err != nil {
				return configError(cmd, path, err)
			}
			probes := 0
			for _, r := range cfg.Roles {
				probes += len(r.Probes)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "valid: %s, %s and %s in %s\n",
				count(len(cfg.Roles), "role"), count(probes, "probe"), count(len(cfg.Reports), "report"), count(len(cfg.Files), "file"))
			noteUnknownRoles(cmd, cfg)
			printNotes(cmd.OutOrStdout(), cfg.Warnings)
			return nil
		},
	}
	configFlag(cmd, &path)
	jsonFlag(cmd, &asJSON)
	quietFlag(cmd)
	return cmd
}

// noteUnknownRoles points out roles that only a report names. A later drop-in may bring them.
func noteUnknownRoles(cmd *cobra.Command, cfg *config.Config) {
	var known []string
	for _, r := range cfg.Roles {
		known = append(known, r.Name)
	}
	for _, report := range cfg.Reports {
		for _, name := range report.Roles {
			if !slices.Contains(known, name) {
				fmt.Fprintf(cmd.OutOrStdout(), "note: report %s names role %q, which does not exist yet; %s\n", report.Name, name, text.Suggest(name, known))
			}
		}
	}
}

func printNotes(out io.Writer, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(out, "note:", render.Safe(note))
	}
}

func noConfigArgument(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; did you mean --config %s?", args[0], args[0])
	}
	return nil
}

func printValidity(cmd *cobra.Command, cfg *config.Config, mistakes error) error {
	result := struct {
		Valid    bool     `json:"valid"`
		Errors   []string `json:"errors"`
		Warnings []string `json:"warnings,omitempty"`
	}{Valid: mistakes == nil, Errors: []string{}}
	if mistakes != nil {
		result.Errors = strings.Split(mistakes.Error(), "\n")
	} else {
		result.Warnings = cfg.Warnings
	}
	if err := printJSON(cmd, result); err != nil || result.Valid {
		return err
	}
	return exit(exitUsage)
}

func configFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVarP(path, "config", "c", defaultConfig(), "`PATH` of a TOML file, or of a folder with readyd.toml and conf.d/")
}

// configError prints mistakes with no prefix, so that editors can jump to each file:line.
func configError(cmd *cobra.Command, path string, err error) error {
	if path == "" {
		return errors.New("--config is empty; is a shell variable unset?")
	}
	fmt.Fprintln(os.Stderr, err)
	if !cmd.Flags().Changed("config") && !exists(path) {
		return exitf(exitUsage, "there is no configuration yet; write %s, or name one with --config", filepath.Join(path, "readyd.toml"))
	}
	return exit(exitUsage)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
