package control

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/judge/protocol"
)

// AgentStart is how long an agent that is starting is waited for.
const AgentStart = time.Minute

// RetryWhileDown repeats a request while the agent is absent, silent or busy, for at most limit.
func (c *Client) RetryWhileDown(ctx context.Context, limit time.Duration, request func() error) error {
	end := time.Now().Add(limit)
	for {
		err := request()
		if refusal, ok := errors.AsType[*protocol.Refusal](err); err == nil || ok && !refusal.Passing() {
			return err
		}
		forbidden := errors.Is(unix.Access(c.socket, unix.W_OK), fs.ErrPermission)
		if forbidden || !time.Now().Before(end) || !sleep.For(ctx, 200*time.Millisecond) {
			return err
		}
	}
}
