package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/agent"
	"github.com/readyd/readyd/internal/footprint"
	"github.com/readyd/readyd/internal/httpapi"
	"github.com/readyd/readyd/internal/identity"
	"github.com/readyd/readyd/internal/store"
	"github.com/readyd/readyd/probe"
)

// tidyAfter is how long after a load the first rounds are over, and their memory can go.
const tidyAfter = 5 * time.Second

type serveOptions struct {
	config, stateDir, socket string
	listen                   *string // nil for the configuration's
}

func newServe(a *app) *cobra.Command {
	var opts serveOptions
	var listen string
	cmd := &cobra.Command{
		Use:        "serve",
		GroupID:    groupAgent,
		Short:      "Run the agent",
		Long:       "Run the agent in the foreground, as any user. SIGHUP reloads the configuration.",
		Example:    "  readyd serve --config web.toml --state-dir ./state --listen 127.0.0.1:7323",
		Args:       noConfigArgument,
		SuggestFor: []string{"start", "run", "agent", "daemon"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.socket = a.ownSocket(); cmd.Flags().Changed("listen") {
				opts.listen = &listen
			}
			return serve(cmd, opts)
		},
	}
	configFlag(cmd, &opts.config)
	cmd.Flags().StringVar(&opts.stateDir, "state-dir", defaultStateDir(), "`FOLDER` for the key, deployments, holds and history")
	cmd.Flags().StringVar(&listen, "listen", "", "`HOST:PORT` of the read-only listener, in place of agent.listen; \"\" for none")
	return cmd
}

func serve(cmd *cobra.Command, opts serveOptions) error {
	ctx := cmd.Context()
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Stop(hangup)
	// A reader of the log that goes away must not take the agent with it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	log, level := newLogger()
	host := probe.NewHost()
	defer host.Close()
	footprint.Tighten()
	tidy := time.AfterFunc(tidyAfter, footprint.Shed)
	defer tidy.Stop()
	load := func() (*agent.Plan, error) {
		defer tidy.Reset(tidyAfter)
		plan, err := agent.Load(opts.config, host)
		if err == nil {
			for _, note := range plan.Warnings {
				log.Warn("check the configuration", zap.String("note", note))
			}
		}
		return plan, err
	}
	plan, err := load()
	if err != nil {
		return configError(cmd, opts.config, err)
	}
	machine := agent.ThisMachine()
	dir, stored, err := store.Open(opts.stateDir, machine.ID)
	if err != nil {
		return exitf(exitFailed, "%w", err)
	}
	defer dir.Close()
	server, err := httpapi.New(opts.socket, log)
	if err != nil {
		return exitf(exitFailed, "%w", err)
	}
	defer server.Close()

	running, err := agent.Start(plan, agent.Options{
		Machine: machine, Log: log, Store: dir, Stored: stored, Load: load,
		Configure: func(c config.Agent) (*identity.Identity, error) {
			id, err := identity.Open(opts.stateDir, identity.Options{MachineID: machine.ID, Name: c.Name, Key: c.Key, Certificate: c.Certificate})
			if err != nil {
				return nil, err
			}
			if opts.listen != nil {
				c.Listen = *opts.listen
			}
			if err := server.Configure(c); err != nil {
				return nil, err
			}
			return id, level.UnmarshalText([]byte(c.LogLevel))
		},
	})
	if err != nil {
		return agentError(err)
	}
	server.Serve(running)
	log.Info("serving", zap.String("version", version), zap.String("listen", server.Address()),
		zap.String("socket", opts.socket), zap.Int("roles", len(running.Roles())))
	return attend(ctx, running, hangup)
}

// attend keeps systemd informed and reloads on request, until ctx ends.
func attend(ctx context.Context, a *agent.Agent, hangup <-chan os.Signal) error {
	var watchdog <-chan time.Time
	if period, _ := daemon.SdWatchdogEnabled(false); period > 0 {
		ticker := time.NewTicker(period / 3)
		defer ticker.Stop()
		watchdog = ticker.C
	}
	notify(daemon.SdNotifyReady)
	for {
		select {
		case <-watchdog:
			a.Alive()
			notify(daemon.SdNotifyWatchdog)
		case <-hangup:
			_, _ = a.Reload() // the agent logs the outcome
		case <-ctx.Done():
			notify(daemon.SdNotifyStopping)
			return stop(a)
		}
	}
}

// notify does nothing unless systemd started the agent, and a message that is lost shows there.
func notify(state string) { _, _ = daemon.SdNotify(false, state) }

// stop gives up on a probe that is stuck in the kernel, as on a dead NFS mount.
func stop(a *agent.Agent) error {
	giveUp := time.AfterFunc(25*time.Second, func() { os.Exit(exitFailed) })
	defer giveUp.Stop()
	if err := a.Stop(); err != nil {
		return exitf(exitFailed, "%w", err)
	}
	return nil
}
