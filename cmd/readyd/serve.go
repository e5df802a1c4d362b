package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/agent"
	"github.com/readyd/readyd/internal/base/footprint"
)

func newServe(a *app) *cobra.Command {
	opts := agent.Options{Version: version}
	var listen string
	cmd := &cobra.Command{
		Use:     "serve",
		GroupID: groupAgent,
		Short:   "Run the agent",
		Long:    "Run the agent in the foreground, as any user. SIGHUP reloads the configuration.",
		Example: "  readyd serve --config web.toml --state-dir ./state --listen 127.0.0.1:7323",
		Args:    noConfigArgument,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.Socket = a.ownSocket()
			if cmd.Flags().Changed("listen") {
				opts.Listen = &listen
			}
			defer footprint.KeepSmall()()
			err := agent.Run(cmd.Context(), opts)
			if _, ok := errors.AsType[*agent.ConfigError](err); ok {
				return configError(cmd, opts.Config, err)
			} else if err != nil {
				return exitf(exitFailed, "%w", err)
			}
			return nil
		},
	}
	configFlag(cmd, &opts.Config)
	cmd.Flags().StringVar(&opts.StateDir, "state-dir", defaultStateDir(), "`FOLDER` for the key, deployments, holds and history")
	cmd.Flags().StringVar(&listen, "listen", "", "`HOST:PORT` of the read-only listener, in place of agent.listen; \"\" for none")
	return cmd
}
