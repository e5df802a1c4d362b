package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/agent"
	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/ui/reference"
)

func newConfigShow(a *app) *cobra.Command {
	var path string
	var defaults, asJSON bool
	cmd := &cobra.Command{
		Use:   "show [ROLE...]",
		Short: "Print the configuration as one file, without its secrets",
		Long: `Print what the agent's files say together, and which file each table is from.
If a role in force differs from its files, say so and exit 3: a reload is due.

With --config, or with no agent running, only read the files.`,
		Example:           "  readyd config show\n  readyd config show web --defaults",
		Args:              nameArgs(0, -1),
		ValidArgsFunction: a.completeRoles,
		RunE: func(cmd *cobra.Command, roles []string) error {
			var inForce map[string]string
			if !cmd.Flags().Changed("config") {
				var err error
				if inForce, err = askForConfig(cmd.Context(), a.control(), &path); err != nil {
					return agentError(err)
				}
			}
			cfg, err := agent.Validate(agent.Options{Config: path})
			if err != nil {
				return configError(cmd, path, err)
			}
			written := roleHashes(cfg)
			for _, role := range roles {
				if written[role] == "" && inForce[role] == "" {
					return exitf(exitUsage, "there is no role %q; %s", role, text.Suggest(role, slices.Collect(maps.Keys(written))))
				}
			}
			tables := reference.Sections(path, roles, defaults)
			if !asJSON {
				reference.PrintTOML(cmd.OutOrStdout(), tables)
			} else if err := printJSON(cmd, reference.Nested(tables)); err != nil {
				return err
			}
			if due := differingRoles(written, inForce, roles); inForce != nil && len(due) > 0 {
				return exitf(exitPending, "the files of %s have changed, and are not in force; run: readyd reload", strings.Join(due, ", "))
			}
			return nil
		},
	}
	configFlag(cmd, &path)
	cmd.Flags().BoolVar(&defaults, "defaults", false, "also print the keys that are not set, where the default is fixed")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// askForConfig sets path to what the agent reads, and returns the hash of each role in force. It returns nil if no agent runs.
func askForConfig(ctx context.Context, client *control.Client, path *string) (map[string]string, error) {
	err := client.Get(ctx, "/v1/config", path)
	if _, absent := errors.AsType[control.NoAgent](err); absent {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	statements, err := client.Statements(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which roles are in force: %w", err)
	}
	hashes := map[string]string{}
	for _, s := range statements {
		hashes[s.Role] = s.ConfigHash
	}
	return hashes, nil
}

func roleHashes(cfg *config.Config) map[string]string {
	hashes := map[string]string{}
	for _, role := range cfg.Roles {
		hashes[role.Name] = role.Hash
	}
	return hashes
}

// differingRoles returns those of the named roles, or of all, whose hashes differ.
func differingRoles(written, inForce map[string]string, named []string) []string {
	if len(named) == 0 {
		named = slices.AppendSeq(slices.Collect(maps.Keys(written)), maps.Keys(inForce))
	}
	roles := slices.Compact(slices.Sorted(slices.Values(named)))
	return slices.DeleteFunc(roles, func(role string) bool { return written[role] == inForce[role] })
}
