package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/text"
)

// deploymentFlag adds --deployment, which refuses an empty or malformed id.
func deploymentFlag(cmd *cobra.Command, id *string, usage string) {
	cmd.Flags().VarP(deploymentValue{id, cmd}, "deployment", "d", usage)
}

type deploymentValue struct {
	id  *string
	cmd *cobra.Command
}

func (v deploymentValue) String() string { return *v.id }
func (v deploymentValue) Type() string   { return "ID" }

func (v deploymentValue) Set(s string) error {
	// With $ID unset, --deployment $ID --if-new takes the next flag for the id.
	name, _, _ := strings.Cut(s, "=")
	if name, ok := strings.CutPrefix(name, "--"); ok && v.cmd.Flags().Lookup(name) != nil {
		return fmt.Errorf("the id is missing before --%s; is a shell variable unset?", name)
	}
	*v.id = s
	return names.CheckID("deployment id", s)
}

// durationFlag adds a flag that reads durations as the configuration does.
func durationFlag(cmd *cobra.Command, d *time.Duration, name string, fallback time.Duration, usage string) {
	*d = fallback
	cmd.Flags().Var((*durationValue)(d), name, usage)
}

type durationValue time.Duration

func (v *durationValue) Type() string { return "DURATION" }

func (v *durationValue) String() string {
	if *v == 0 {
		return "0" // help shows no default for this
	}
	return text.Duration(time.Duration(*v))
}

func (v *durationValue) Set(s string) error {
	d, err := text.ParseDuration(s)
	*v = durationValue(d)
	return err
}

func jsonFlag(cmd *cobra.Command, on *bool) {
	cmd.Flags().BoolVar(on, "json", false, "print JSON")
}

// quietFlag adds --quiet, for a caller that goes by the exit code.
func quietFlag(cmd *cobra.Command) {
	cmd.Flags().BoolFuncP("quiet", "q", "print nothing but errors", func(s string) error {
		on, err := strconv.ParseBool(s)
		if on {
			cmd.SetOut(io.Discard)
		}
		return err
	})
}

// formatFlags adds --format, which takes text, json or one of others, --json and --quiet.
func formatFlags(cmd *cobra.Command, format *string, others ...string) {
	*format = "text"
	value := formatValue{format, append([]string{"text", "json"}, others...)}
	cmd.Flags().VarP(value, "format", "o", "print "+value.choices())
	cmd.Flags().BoolFunc("json", "print JSON", func(s string) error {
		on, err := strconv.ParseBool(s)
		*format = "text"
		if on {
			*format = "json"
		}
		return err
	})
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	quietFlag(cmd)
}

type formatValue struct {
	format *string
	known  []string
}

func (v formatValue) String() string { return *v.format }
func (v formatValue) Type() string   { return "FORMAT" }

func (v formatValue) Set(s string) error {
	if !slices.Contains(v.known, s) {
		return fmt.Errorf("unknown format %q; use %s", s, v.choices())
	}
	*v.format = s
	return nil
}

func (v formatValue) choices() string {
	last := len(v.known) - 1
	return strings.Join(v.known[:last], ", ") + " or " + v.known[last]
}

func printJSON(cmd *cobra.Command, v any) error {
	out := json.NewEncoder(cmd.OutOrStdout())
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	if err := out.Encode(v); err != nil {
		return exitf(exitFailed, "cannot print the result: %w", err)
	}
	return nil
}

// countArgs accepts between least and most arguments; most < 0 means any number.
func countArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		}
		if most >= 0 && len(args) > most {
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}

// nameArgs is countArgs for the names of roles and probes.
func nameArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := countArgs(least, most)(cmd, args); err != nil {
			return err
		}
		for _, arg := range args {
			if err := names.Check(arg); err != nil {
				return err
			}
		}
		return nil
	}
}
