package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/heat"
)

// hookAnswer is what heat-config passes on to Heat, which takes one without a
// status code for a success.
type hookAnswer struct {
	Code   int    `json:"deploy_status_code"`
	Stdout string `json:"deploy_stdout"`
	Stderr string `json:"deploy_stderr"`
	// Error is for an output with error_output, which fails if it is there at all.
	Error string `json:"readyd_error,omitempty"`
	// Heat keeps these only if the config declares them as outputs.
	Key        json.RawMessage   `json:"readyd_key,omitempty"`
	Statements map[string]string `json:"readyd_statements,omitempty"`
}

func newHeatHook(a *app) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Act as the heat-config hook for the group readyd",
		Long: `Read a software deployment on standard input, whose config is readyd's TOML.
Install it in conf.d, begin its roles, wait for them, and print Heat's answer.

The deployment's inputs may set deployment, roles, timeout and file, and stand in the
config's values as ${input.NAME}. The exit code, which is also the answer's
deploy_status_code, is that of wait.`,
		Example: "  readyd heat hook < /var/lib/heat-config/deployed/ID.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			done, err := runHeatHook(cmd.Context(), cmd.InOrStdin(), path, a.socket())
			answer := hookAnswer{Stdout: done.Verdicts, Key: done.Key, Statements: done.Statements}
			if err != nil {
				answer.Code, answer.Stderr, answer.Error = hookCode(err), err.Error(), text.Line(err.Error(), 1000)
			}
			if err := printJSON(cmd, answer); err != nil {
				return err
			}
			return exit(answer.Code)
		},
	}
	cmd.Flags().StringVarP(&path, "config", "c", defaultConfig(), "`FOLDER` that the agent reads its configuration from")
	return cmd
}

func runHeatHook(ctx context.Context, stdin io.Reader, folder, socket string) (_ heat.Answer, err error) {
	defer func() {
		if recover() != nil { // a trace might quote an input, and heat-config would send it on
			err = errors.New("readyd crashed")
		}
	}()
	var job *heat.Job
	read := make(chan error, 1)
	go func() { // nothing interrupts a read, and a signal must still end in an answer
		var err error
		job, err = heat.ReadJob(stdin)
		read <- err
	}()
	select {
	case err = <-read:
	case <-ctx.Done():
		err = errors.New("interrupted while reading the standard input")
	}
	if err == nil && folder == "" {
		err = errors.New("--config is empty; is a shell variable unset?")
	}
	if err == nil {
		folder, err = filepath.Abs(folder)
	}
	if err != nil {
		return heat.Answer{}, fmt.Errorf("%w: %w", heat.ErrInvalid, err)
	}
	hook := heat.Hook{ConfigDir: folder, Socket: socket, Load: validateFolder}
	return hook.Run(ctx, job)
}

// hookCode is never 0.
func hookCode(err error) int {
	if errors.Is(err, heat.ErrInvalid) {
		return exitUsage
	}
	if _, refused := errors.AsType[*protocol.Refusal](err); refused {
		return exitFailed
	}
	return exitCodeOf(err)
}
