package engine

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/verdict"
)

// drainRig is an agent, in real time, whose one peer never counts. asked runs at each question.
func drainRig(t *testing.T, asked func(*rig)) *rig {
	peer := httptest.NewUnstartedServer(nil)
	r := newRig(t, t.TempDir(), declare("db", "up")+fmt.Sprintf("[role.db.drain]\npeers = '%s'\ninsecure = true\nkeep = 1\n", peer.Listener.Addr()))
	peer.Config.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked(r) })
	peer.Start()
	t.Cleanup(func() { _ = r.Stop(); peer.Close() })
	return r
}

// refusedDrain runs a drain until it first has to wait, and checks that it leaves nothing behind.
func (r *rig) refusedDrain() {
	r.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	result, err := r.Drains.Drain(ctx, "db", drain.Request{}, func(s drain.Status) {
		if s.Step != drain.Asking {
			cancel()
		}
	})
	r.must(err)
	if s := r.read("db", roles.Reader{}); result.Step != drain.Refused || s.Leaving || s.Hold != nil {
		r.t.Errorf("the drain is %s (%s), with leaving %v and the hold %v", result.Step, result.Cause, s.Leaving, s.Hold)
	}
}

func TestAFullDiskDoesNotLeaveANodeLeaving(t *testing.T) {
	drainRig(t, func(r *rig) { r.disk.fail(syscall.ENOSPC) }).refusedDrain()
}

// The drain must wait for a release that is being stored, or it would take the role for drained already.
func TestADrainThatStartsDuringAReleaseIsNoRepeat(t *testing.T) {
	inBubble(t, declare("db", "up")+"[role.db.drain]\npeers = '127.0.0.1:1'\ninsecure = true\nkeep = 1\n", func(r *rig) {
		r.changed(r.Commands.commit(background, "db", func(s *roles.Set, role *roles.Role) (*roles.Command, error) {
			return s.Command(role, "drain", verdict.Hold{By: "drain", Drain: "granted"}), nil
		}))
		resume := r.disk.hang()
		var running sync.WaitGroup
		defer running.Wait()
		running.Go(func() { r.changed(r.Commands.Release(background, "db", protocol.Release{})) })
		r.sleep(0)
		node, done, err := r.Drains.admit(background, "db", func(error) {}, drain.Request{Holder: "drain"})
		r.must(err)
		running.Go(func() {
			defer done()
			if s := node.Statement(); s.Hold != nil || s.Leaving {
				t.Errorf("the drain saw the hold %v, and leaving %v", s.Hold, s.Leaving)
			}
		})
		r.sleep(time.Second)
		resume()
	})
}
