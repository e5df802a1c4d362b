package deploy

import (
	"context"
	"sync"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/judge/protocol"
)

// The agent takes a release for the end of a change: it judges what is there under the old id, and once that
// is ready it forgets what it noted before. While the command still runs, deploy must tell it otherwise.

// watchForRelease starts the change anew if somebody releases the role. stop reports whether somebody did.
func (c Change) watchForRelease(ctx context.Context) (stop func() (released bool)) {
	var released, reopened bool
	look := func(ctx context.Context) {
		s, err := c.Agent.Statement(ctx, c.Role)
		if err != nil || s.Hold != nil {
			return
		}
		_, err = c.tell(ctx, "prepare", protocol.Prepare{Deployment: c.ID, Changing: true})
		released, reopened = true, err == nil
	}
	watching, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for !reopened && sleep.For(watching, askEvery) {
			look(watching)
		}
	})
	return func() bool {
		cancel()
		watcher.Wait()
		if !reopened {
			look(ctx)
		}
		return released
	}
}

// judgeWhatIsLeft is for a command that failed after a release. The role is not held against
// the will of whoever released it, but what the command has done since is judged in full too.
func (c Change) judgeWhatIsLeft(ctx context.Context) {
	ctx, cancel := lastWords(ctx)
	defer cancel()
	_, err := c.abandon(ctx, "failed after it was released")
	if err == nil {
		_, err = c.tell(ctx, "release", protocol.Release{Holder: c.Holder})
	}
	if err != nil {
		c.sayf("note: what the command has left is not judged again: %v", err)
	}
}
