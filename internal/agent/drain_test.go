package agent

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/drain"
	"github.com/readyd/readyd/internal/store"
	"github.com/readyd/readyd/internal/verdict"
)

// drainRig is an agent, in real time, whose one peer never counts. asked runs at each question.
func drainRig(t *testing.T, asked func(*rig)) *rig {
	peer := httptest.NewUnstartedServer(nil)
	r := newRig(t, t.TempDir(), tcp("db", "up")+fmt.Sprintf("[role.db.drain]\npeers = '%s'\ninsecure = true\nkeep = 1\n", peer.Listener.Addr()))
	peer.Config.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked(r) })
	peer.Start()
	t.Cleanup(func() { _ = r.Stop(); peer.Close() })
	return r
}

// refusedDrain runs a drain until it first has to wait, and checks that it leaves nothing behind.
func (r *rig) refusedDrain(starting func()) {
	r.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	result, err := r.Drain(ctx, "db", drain.Request{}, func(s drain.Status) {
		if s.Step == drain.Asking {
			starting()
		} else {
			cancel()
		}
	})
	r.must(err)
	if s := r.read("db", Reader{}); result.Step != drain.Refused || s.Leaving || s.Hold != nil {
		r.t.Errorf("the drain is %s (%s), with leaving %v and the hold %v", result.Step, result.Cause, s.Leaving, s.Hold)
	}
}

func TestAFullDiskDoesNotLeaveANodeLeaving(t *testing.T) {
	drainRig(t, func(r *rig) { r.disk.fail(syscall.ENOSPC) }).refusedDrain(func() {})
}

// slowDisk calls before ahead of each write.
type slowDisk struct {
	Store
	before func(store.State)
}

func (d slowDisk) Save(s store.State) error {
	d.before(s)
	return d.Store.Save(s)
}

func TestADrainThatStartsDuringAReleaseIsNoRepeat(t *testing.T) {
	r := drainRig(t, func(*rig) {})
	r.changed(r.command("db", "drain", func(*role) ([]verdict.Event, error) {
		return []verdict.Event{verdict.Leave{}, verdict.Hold{By: "drain"}}, nil
	}))
	writing, written := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() { close(writing); <-written })
	r.saving.Lock()
	r.opts.Store = slowDisk{r.disk, func(s store.State) {
		if s.Roles["db"].Hold == nil {
			stall()
		}
	}}
	r.saving.Unlock()

	released := make(chan error)
	go func() { _, err := r.Release("db"); released <- err }()
	<-writing
	r.refusedDrain(func() { time.AfterFunc(50*time.Millisecond, func() { close(written) }) })
	r.must(<-released)
}
