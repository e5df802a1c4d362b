package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/operate/services"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

type servicesCommand struct {
	services.Run
	app                      *app
	caller                   string
	compare, prepare, asJSON bool
}

func newServices(a *app) *cobra.Command {
	s := &servicesCommand{app: a}
	cmd := &cobra.Command{
		Use:     "services NAME...",
		GroupID: groupJudge,
		Short:   "Verify that services are up and stay up, with no role written",
		Long: `Give each unit or init script the role service-NAME, and wait until it is really up.
One that has been started since the last call must stay up for --settle. One that died
within an hour of its last start must now last twice as long, or it "keeps dying".

To have a change compared with what ran before it, call this with --compare --prepare
before the change, and with --compare after it. A change is a restart, or a reload that
systemd or the service's workers show. With none, that judges nothing anew.

With - for the names, read a JSON list. Each item has a name, and may have started (the
caller found it stopped), restarted, compare, pidfile, script, status (a shell command),
probe (more keys for its probe) and skip (only keep its role).`,
		Example: `  readyd services nginx shop
  readyd services shop --compare --prepare
  echo '[{"name": "shop", "started": true}]' | readyd services - --as chef --prune --json`,
		Args: countArgs(1, -1),
		RunE: s.run,
	}
	flags := cmd.Flags()
	holderFlag(cmd, &s.caller, "keep the roles in conf.d/`NAME`-services.toml, not in services.toml")
	flags.BoolVar(&s.Prune, "prune", false, "remove from that file the services that are not listed")
	durationFlag(cmd, &s.Settle, "settle", 10*time.Second, "how long a service must stay up after a start")
	durationFlag(cmd, &s.Timeout, "timeout", 30*time.Second, "how long a service has to come up")
	flags.BoolVar(&s.compare, "compare", false, "judge each change of these services with the comparison, for 1m")
	flags.BoolVar(&s.prepare, "prepare", false, "before the change: note how the compared services stand, and verify nothing")
	judgingFlags(cmd, &s.Trial, &s.Accept)
	flags.StringVar(&s.File.Folder, "config", defaultConfig(), "`FOLDER` that the agent reads its configuration from")
	flags.StringVar(&s.File.Owner, "owner", "", "the `USER` whom the agent runs as (default: the owner of conf.d)")
	flags.BoolVar(&s.File.DryRun, "dry-run", false, "change nothing and wait for nothing; name the services that are known to be down")
	jsonFlag(cmd, &s.asJSON)
	return cmd
}

func (s *servicesCommand) run(cmd *cobra.Command, args []string) error {
	list, err := s.list(cmd, args)
	if err != nil {
		return err
	}
	if err := s.complete(); err != nil {
		return err
	}
	step := s.Verify
	if s.prepare {
		step = s.Prepare
	}
	report, err := step(cmd.Context(), list)
	if cmd.Context().Err() != nil {
		return exitf(exitFailed, "interrupted")
	}
	if refused, ok := errors.AsType[services.Refused](err); ok {
		return exitf(configExitCode(refused.Outcome), "%w", refused)
	}
	if err != nil {
		return agentError(err)
	}
	return s.print(cmd, report)
}

func (s *servicesCommand) list(cmd *cobra.Command, args []string) (list []services.Service, err error) {
	switch {
	case slices.Equal(args, []string{"-"}):
		input, err := io.ReadAll(io.LimitReader(stdin(cmd), maxInput+1))
		if err != nil {
			return nil, err
		}
		if len(input) > maxInput {
			return nil, errors.New("the input is over the limit of 1 MiB")
		}
		if list, err = services.ReadList(input); err != nil {
			return nil, err
		}
	case slices.Contains(args, "-"):
		return nil, errors.New("give names, or - alone for a JSON list")
	default:
		for _, name := range args {
			list = append(list, services.Service{Name: name})
		}
		if !s.compare && (s.prepare || s.Trial != nil || s.Accept != nil) {
			return nil, errors.New("--prepare, --trial and --accept are for the comparison; add --compare")
		}
	}
	for i := range list {
		list[i].Compare = list[i].Compare || s.compare
	}
	return list, nil
}

// complete fills in what no flag gives.
func (s *servicesCommand) complete() (err error) {
	if s.File.Folder == "" {
		return errors.New("--config is empty; is a shell variable unset?")
	}
	if s.Timeout <= 0 {
		return errors.New("--timeout must be more than 0")
	}
	if s.File.Folder, err = filepath.Abs(s.File.Folder); err != nil {
		return err
	}
	s.File.Name, s.File.Validate = strings.TrimPrefix(s.caller+"-services", "-"), validateFolder
	s.Agent = s.app.control()
	s.Wait = func(ctx context.Context, goal readiness.Goal) ([]readiness.Tally, error) {
		client, err := s.app.localClient(&goal)
		if err != nil {
			return nil, err
		}
		return client.Wait(ctx, goal)
	}
	return nil
}

func (s *servicesCommand) print(cmd *cobra.Command, report services.Report) error {
	code := exitReady
	for _, result := range report.Services {
		if result.Outcome == services.Pending && code == exitReady {
			code = exitPending
		} else if !result.OK && result.Outcome != services.Pending {
			code = exitFailed
		}
	}
	if s.asJSON {
		if err := printJSON(cmd, report); err != nil {
			return err
		}
		return exit(code)
	}
	for _, result := range report.Services {
		for _, words := range append([]string{result.Message}, result.Notes...) {
			fmt.Fprintln(cmd.OutOrStdout(), render.Safe(result.Name+" "+words))
		}
	}
	return exit(code)
}
