package quorum

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/host/script"
	"github.com/readyd/readyd/internal/remote/netclient"
)

var errStarved = errors.New("cannot be started, for want of tasks, memory or descriptors")

// commandSession takes command lines, and runs them as a user of this machine.
// A reply holds the output, or after a failure both output and errors.
type commandSession struct{ user string }

func readCommandSession(t *config.Table) commandSession {
	return commandSession{user: t.String("user", "")}
}

func (c commandSession) open(context.Context) (session, error) { return c, nil }

func (commandSession) close() {}

func (c commandSession) ask(ctx context.Context, line string) (reply, error) {
	args := strings.Fields(line)
	r := script.Run(ctx, script.Command{Args: args, User: c.user, Env: []string{"LC_ALL=C"}, MaxOutput: maxReply})
	switch {
	case r.TimedOut:
		return reply{body: r.Output}, fmt.Errorf("%s: timed out", args[0])
	case r.Starved:
		return reply{body: r.Output}, fmt.Errorf("%s: %w", args[0], errStarved)
	case r.ExitCode < 0:
		return reply{body: r.Output}, fmt.Errorf("%s: %s", args[0], r.Cause)
	case r.Truncated:
		return reply{}, fmt.Errorf("%s: %w", args[0], netclient.ErrTooLong)
	case r.ExitCode > 0:
		return reply{status: r.ExitCode, body: r.Output}, nil
	}
	return reply{body: string(r.Stdout)}, nil
}
