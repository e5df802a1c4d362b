package main

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/operate/discover"
	"github.com/readyd/readyd/internal/ui/render"
)

func newInit() *cobra.Command {
	return &cobra.Command{
		Use:     "init [NAME...]",
		GroupID: groupAgent,
		Short:   "Print roles for what runs on this host",
		Long: `Print a role for each named unit or program or, with no name, for whatever
listens on a TCP port and for this host's own workers and timers. Each probe is
tried first: one that does not pass, or needs a login, is printed as a comment.
It changes nothing, and sends only read-only requests to this host. Only root
sees the ports of other users.`,
		Example: "  sudo readyd init\n  sudo readyd init shop | sudo tee /etc/readyd/conf.d/shop.toml",
		RunE: func(cmd *cobra.Command, names []string) error {
			if slices.Contains(names, "") {
				return errors.New("a name is empty; is a shell variable unset?")
			}
			services, notes, err := discover.Find(cmd.Context(), names)
			if err != nil {
				return exitf(exitUsage, "%s", render.Safe(err.Error()))
			}
			printNotes(cmd.ErrOrStderr(), notes)
			if len(services) == 0 {
				return exitf(exitFailed, "found no service, worker or timer; name a unit or a program")
			}
			document, notes, usable := discover.Roles(cmd.Context(), services)
			if cmd.Context().Err() != nil {
				return exitf(exitFailed, "interrupted; nothing was printed")
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), document); err != nil {
				return exitf(exitFailed, "cannot print the roles: %w", err)
			}
			printNotes(cmd.ErrOrStderr(), notes)
			if !usable {
				return exitf(exitFailed, "every role is only a comment, since its first probe does not pass now")
			}
			return nil
		},
	}
}
