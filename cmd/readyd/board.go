package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/footprint"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/ui/board"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

func newBoard(a *app) *cobra.Command {
	var fleet fleetFlags
	var address string
	cmd := &cobra.Command{
		Use:     "board [ROLE...]",
		GroupID: groupJudge,
		Short:   "Serve a live page of the fleet's verdicts",
		Long: `Serve one read-only page that shows a rollout at a glance, until interrupted.
It finds and trusts nodes as wait does, and shows only what it has verified.
The page has no login, so by default only this host can reach it.`,
		Example: `  readyd board --nodes-file fleet.txt --trust keys/
  readyd board web --deployment 1.4.2 --etcd https://etcd1:2379 --trust ca.pem`,
		Args:              nameArgs(0, -1),
		ValidArgsFunction: a.completeRoles,
		RunE: func(cmd *cobra.Command, roles []string) error {
			if _, _, err := net.SplitHostPort(address); err != nil {
				return fmt.Errorf("--listen: %q is not HOST:PORT", address)
			}
			options := board.Options{Deployment: fleet.goal.Deployment, RolesNamed: len(roles) > 0, Insecure: fleet.insecure}
			if !options.RolesNamed {
				fleet.goal.Deployment = "" // the board finds out which roles it is meant for
			}
			monitor, err := fleet.monitor(cmd, a, roles)
			if err != nil {
				return err
			}
			l, err := net.Listen("tcp", address)
			if err != nil {
				return exitf(exitFailed, "cannot listen on %s: %v; choose another address with --listen", address, text.WithoutPath(err))
			}
			defer l.Close()
			options.LoopbackOnly = l.Addr().(*net.TCPAddr).IP.IsLoopback()
			footprint.ExpectLargeHeap()
			b := board.New(options)

			// A goal that is wrong ends the monitor before its first report.
			announce := sync.OnceFunc(func() {
				fmt.Fprintf(cmd.OutOrStdout(), "The board is at http://%s/\n", l.Addr())
				if !options.LoopbackOnly {
					render.New(cmd.ErrOrStderr()).Say("readyd: warning: the board has no login; whoever can reach this address can read it")
				}
			})
			ctx, stop := context.WithCancel(cmd.Context())
			served := make(chan error, 1)
			go func() {
				defer stop()
				served <- b.Serve(ctx, l)
			}()
			err = monitor(ctx, func(tallies []readiness.Tally) {
				b.Update(tallies)
				announce()
			})
			stop()
			if failure := <-served; failure != nil {
				err = errors.Join(err, exitf(exitFailed, "the board stopped: %w", failure))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:7324", "serve the page at this `HOST:PORT`")
	fleet.add(cmd, countOnlyRecent)
	return cmd
}
