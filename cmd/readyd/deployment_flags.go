package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

// holderFlag adds --as, which refuses an empty name: to release, that would mean every holder.
func holderFlag(cmd *cobra.Command, holder *string, usage string) {
	cmd.Flags().Func("as", usage, func(name string) error {
		if strings.HasPrefix(name, "--") {
			return fmt.Errorf("the name is missing before %s; is a shell variable unset?", name)
		}
		*holder = name
		return names.CheckID("holder", name)
	})
}

// judgingFlags adds --trial and --accept. trial stays nil unless it is given.
func judgingFlags(cmd *cobra.Command, trial **time.Duration, accept *[]string) {
	cmd.Flags().Func("trial", "the `DURATION` of this deployment's trial, in place of the role's; 0s for none", func(s string) error {
		d, err := text.ParseDuration(s)
		*trial = &d
		return err
	})
	cmd.Flags().Func("accept", "show a change in this `SIGNAL` of the comparison, but do not fail on it (repeatable)", func(list string) error {
		for signal := range strings.SplitSeq(list, ",") {
			if !slices.Contains(readiness.Signals(), signal) {
				return fmt.Errorf("there is no signal %q; %s", text.Cut(signal, 80), text.Suggest(signal, readiness.Signals()))
			}
			*accept = append(*accept, signal)
		}
		return nil
	})
}

// checkChangeFlags finds the mistakes that deploy and prepare have in common.
func checkChangeFlags(cmd *cobra.Command, id string, ifNew bool, timeout time.Duration) error {
	switch {
	case ifNew && id == "":
		return errors.New("--if-new needs --deployment, to know what is new")
	case cmd.Flags().Changed("timeout") && timeout == 0:
		return errors.New("--timeout must be more than 0")
	}
	return nil
}
