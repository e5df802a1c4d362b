package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/readyd/readyd/agent"
	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/operate/dropin"
	"github.com/readyd/readyd/internal/ui/render"
)

// validateFolder is how drop-ins are checked, Heat's too.
func validateFolder(folder string) (*config.Config, error) {
	return agent.Validate(agent.Options{Config: folder})
}

func newConfig(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "config",
		GroupID: groupOperate,
		Short:   "Show the configuration, or change a file in conf.d",
		Example: "  readyd config show\n  readyd config install web < web.toml",
		RunE:    askForCommand("show", "install", "remove"),
	}
	cmd.AddCommand(newConfigShow(a), newConfigInstall(a), newConfigRemove(a))
	return cmd
}

func newConfigInstall(a *app) *cobra.Command {
	var flags configFlags
	var comment string
	cmd := &cobra.Command{
		Use:   "install NAME",
		Short: "Make conf.d/NAME.toml hold the TOML or JSON on standard input",
		Long: `Validate the standard input together with the rest of the configuration, write it to
conf.d/NAME.toml, and reload. If the agent does not take it, put the earlier file back.

Only the file's owner can read it. With no agent running, it applies from the next start.`,
		Example: `  readyd config install web < web.toml
  echo '{"role": {"db": {"probe": {"up": {"type": "tcp", "address": ":5432"}}}}}' | readyd config install db --json`,
		Args: countArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if term.IsTerminal(int(os.Stdin.Fd())) {
				return fmt.Errorf("the configuration comes on standard input, as in: readyd config install %s < FILE", args[0])
			}
			input, err := io.ReadAll(io.LimitReader(stdin(cmd), dropin.MaxInput+1))
			if err == nil {
				flags.change.Document, err = dropin.Read(input, comment)
			}
			if err != nil {
				return flags.print(cmd, dropin.Refuse(dropin.BadInput, "", err))
			}
			return flags.apply(cmd, a, args[0])
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&comment, "comment", "", "`TEXT` for the file's first line, such as who manages it")
	cmd.Flags().StringVar(&flags.change.Owner, "owner", "", "the `USER` whom the agent runs as (default: the owner of conf.d)")
	return cmd
}

func newConfigRemove(a *app) *cobra.Command {
	var flags configFlags
	cmd := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove conf.d/NAME.toml, unless the rest needs it",
		Example: "  readyd config remove web",
		Args:    countArgs(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.apply(cmd, a, args[0]) },
	}
	flags.add(cmd)
	return cmd
}

type configFlags struct {
	change           dropin.Change
	timeout          time.Duration
	asJSON, noReload bool
}

func (f *configFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.change.Folder, "config", "c", defaultConfig(), "`FOLDER` that the agent reads its configuration from")
	cmd.Flags().BoolVar(&f.change.DryRun, "dry-run", false, "validate, and say what would change")
	cmd.Flags().BoolVar(&f.noReload, "no-reload", false, "leave the agent alone, as when the folder is an image's")
	durationFlag(cmd, &f.timeout, "timeout", time.Minute, "how long to wait for other callers and for the agent")
	jsonFlag(cmd, &f.asJSON)
}

func (f *configFlags) apply(cmd *cobra.Command, a *app, name string) error {
	if !f.noReload {
		f.change.Folder, f.change.Socket = a.findConfig(cmd, f.change.Folder), a.socket()
	}
	folder, err := filepath.Abs(f.change.Folder)
	if f.change.Folder == "" {
		err = errors.New("--config is empty; is a shell variable unset?")
	} else if f.timeout <= 0 {
		err = errors.New("--timeout must be more than 0")
	}
	if err != nil {
		return f.print(cmd, dropin.Refuse(dropin.BadInput, "", err))
	}
	f.change.Folder, f.change.Name, f.change.Validate = folder, name, validateFolder
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	return f.print(cmd, f.change.Apply(ctx))
}

func (f *configFlags) print(cmd *cobra.Command, r dropin.Result) error {
	code := configExitCode(r.Outcome)
	switch {
	case f.asJSON:
		if err := printJSON(cmd, r); err != nil {
			return err
		}
	case r.Outcome == dropin.Done:
		printConfigChange(cmd.OutOrStdout(), r, f.change.DryRun)
	case r.Outcome == dropin.Failed, r.Path == "":
		return exitf(code, "%s", strings.Join(r.Errors, "\n"))
	default:
		fmt.Fprintln(cmd.ErrOrStderr(), strings.Join(r.Errors, "\n"))
		return exitf(code, "%s was left as it was", r.Path)
	}
	return exit(code)
}

func configExitCode(outcome dropin.Outcome) int {
	switch outcome {
	case dropin.Done:
		return exitReady
	case dropin.Failed:
		return exitFailed
	case dropin.Busy:
		return exitPending
	case dropin.NoAnswer:
		return exitNoAnswer
	default:
		return exitUsage
	}
}

func printConfigChange(out io.Writer, r dropin.Result, dryRun bool) {
	verb := r.File
	if dryRun && r.Changed {
		verb = "would be " + verb
	}
	fmt.Fprintf(out, "%s: %s\n", r.Path, verb)
	list := func(prefix string, d dropin.Differences) {
		for i, names := range [][]string{d.Added, d.Changed, d.Removed} {
			if len(names) > 0 {
				fmt.Fprintf(out, "  %s%s %s\n", prefix, [...]string{"added", "changed", "removed"}[i], render.Safe(strings.Join(names, ", ")))
			}
		}
	}
	if r.File == "updated" {
		list("", r.Settings)
	}
	list("the agent ", r.Roles)
	if r.Agent == "absent" {
		fmt.Fprintln(out, "  no agent is running, so this applies from its next start")
	}
}
