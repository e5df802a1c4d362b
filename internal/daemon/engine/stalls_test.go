package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

func TestAHungDiskRefusesCommandsInTimeAndForGood(t *testing.T) {
	inBubble(t, declare("web", "p", "interval = 1"), func(r *rig) {
		r.sleep(time.Minute)
		resume := r.disk.hang()
		defer resume()
		if err := r.Records.Trouble(background); !errors.Is(err, stall.ErrNoAnswer) {
			t.Errorf("an idle agent's trouble is %v", err)
		}
		began := time.Now()
		_, err := r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v2"})
		if err == nil || !strings.Contains(err.Error(), "nothing was changed") || time.Since(began) > store.CommitLimit {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		r.set("web.p", readiness.Fail)
		r.sleep(2 * time.Second)
		r.expect("web", "dipping")
		resume()
		r.sleep(2 * time.Second)
		r.must(r.Records.Trouble(background))
		if r.statement("web").Deployment != "" {
			t.Error("the refused begin took effect")
		}
	})
}

func TestACommandWhoseCallerGaveUpNeverTakesEffect(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(time.Minute)
		time.AfterFunc(3*time.Second, r.disk.hang())
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		if _, err := r.Commands.Hold(ctx, "web", protocol.Hold{}); err == nil {
			t.Error("it was acknowledged")
		}
		r.sleep(time.Minute)
		r.expect("web", "ready")
		r.reboot()
		r.expect("web", "waiting")
	})
}

func TestAHungConfigurationHoldsUpNoCommandAndNoStop(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		mount := make(chan struct{})
		defer close(mount)
		r.beforeLoad = func() { <-mount }
		var reloading sync.WaitGroup
		reloading.Go(func() {
			if _, err := r.Reloader.Reload(background); err == nil || !strings.Contains(err.Error(), "cannot be read in time") || !r.Reloader.Rejected() {
				t.Errorf("got %v", err)
			}
		})
		r.sleep(0)
		began := time.Now()
		r.hold()
		if time.Since(began) > 0 {
			t.Errorf("hold took %v", time.Since(began))
		}
		reloading.Wait()
		reloading.Go(func() { _, _ = r.Reloader.Reload(background) })
		r.sleep(0)
		began = time.Now()
		r.must(r.Stop())
		reloading.Wait()
		if time.Since(began) > 0 {
			t.Errorf("the stop took %v", time.Since(began))
		}
	})
}

func TestNothingIsLoggedUnderTheLock(t *testing.T) {
	var r *rig
	free := func(line []byte) {
		// In a bubble, whoever else holds the lock lets go before time moves.
		for try := 0; !r.core.mu.TryLock(); try++ {
			time.Sleep(time.Nanosecond)
			if try == 100 {
				t.Errorf("logged under the lock: %s", line)
				return
			}
		}
		r.core.mu.Unlock()
	}
	started := make(chan struct{})
	log := callingLog(func(line []byte) {
		select {
		case <-started:
			free(line)
		default:
		}
	})
	inBubble(t, declare("web", "p"), func(rig *rig) {
		r = rig
		close(started)
		r.begin("web", "v1")
		r.sleep(time.Minute)
		r.set("web.p", readiness.Fail)
		r.disk.fail(errors.New("full"))
		r.sleep(time.Minute)
		r.disk.fail(nil)
		r.reload(declare("db", "p"))
	}, func(r *rig) { r.log = log })
}

func TestAnEditReplacesAProbeThatIsStuck(t *testing.T) {
	inBubble(t, declare("web", "p", "address = 'nfs:1'"), func(r *rig) {
		r.sleep(time.Minute)
		defer r.stick("web.p")()
		r.sleep(time.Minute)
		r.expectCause("web", "regressed", "probe p: the run is stuck")
		r.reload(strings.Replace(declare("web", "p", "address = 'nfs:1'"), "'web.p'", "'elsewhere'", 1))
		r.sleep(5 * time.Second)
		r.expect("web", "ready")
	})
}

func TestAProbeThatIsPointedElsewhereSeesNoRestart(t *testing.T) {
	elsewhere := strings.Replace(declare("web", "p"), "'web.p'", "'other'", 1)
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.with("other", func(s *service) { s.instance = "another process" })
		r.sleep(time.Minute)
		r.reload(elsewhere)
		r.sleep(time.Millisecond)
		r.expect("web", "ready")

		r.must(r.Stop())
		r.write(declare("web", "p"))
		r.start()
		r.sleep(time.Millisecond)
		r.expect("web", "ready")

		// An edit of its pace is no excuse.
		r.with("web.p", func(s *service) { s.instance = "2" })
		r.reload(declare("web", "p", "interval = 5"))
		r.sleep(time.Millisecond)
		r.expect("web", "settling")
	})
}

// crowd counts the runs that are under way.
type crowd struct {
	mu        sync.Mutex
	now, most int
}

func (c *crowd) lasting(d time.Duration) func(context.Context, probe.Input) probe.Result {
	add := func(n int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.now += n
		c.most = max(c.most, c.now)
	}
	return func(ctx context.Context, _ probe.Input) probe.Result {
		add(1)
		defer add(-1)
		select {
		case <-time.After(d):
			return probe.Pass()
		case <-ctx.Done():
			return probe.Fail("timed out")
		}
	}
}

func TestScriptsQueueForTheirTurn(t *testing.T) {
	var scripts crowd
	var toml string
	for i := range 40 {
		toml += declare("web", fmt.Sprint("p", i), "script = true", "timeout = 0.5", "retry = 1")
	}
	inBubble(t, toml, func(r *rig) {
		r.sleep(10 * time.Second)
		r.expect("web", "ready")
	}, func(r *rig) {
		r.limits.Scripts = 8
		for i := range 40 {
			r.with(fmt.Sprint("web.p", i), func(s *service) { s.check = scripts.lasting(300 * time.Millisecond) })
		}
	})
	if scripts.most != 8 {
		t.Errorf("%d ran at once", scripts.most)
	}
}

func TestHangingProbesLeaveRoomForASoundOne(t *testing.T) {
	for _, addresses := range []int{1, 1100} {
		var hanging crowd
		toml := declare("web", "p", "address = 'web:80'", "interval = 1")
		for i := range 1100 {
			toml += declare(fmt.Sprint("a", i/100), fmt.Sprint("p", i%100), fmt.Sprintf("address = 'hole:%d'", i%addresses))
		}
		inBubble(t, toml, func(r *rig) {
			r.sleep(time.Minute)
			before := r.expect("web", "ready")
			r.sleep(time.Minute)
			if r.expect("web", "ready").Sequence != before.Sequence || len(r.runs("a9.p99")) == 0 {
				t.Errorf("%d addresses: %+v", addresses, r.history("web"))
			}
		}, func(r *rig) {
			r.limits.Connections = 104
			for i := range 1100 {
				r.with(fmt.Sprintf("a%d.p%d", i/100, i%100), func(s *service) { s.check = hanging.lasting(time.Hour) })
			}
		})
		if hanging.most > 104 {
			t.Errorf("%d hung at once", hanging.most)
		}
	}
}

func TestRemovedRolesAreBounded(t *testing.T) {
	old := stored.State{Clean: true, Roles: map[string]stored.Role{}}
	for i := range 20000 {
		record := stored.Role{Sequence: uint64(20000 - i), RemovedAt: time.Unix(int64(i), 0)}
		if i < 4001 {
			record.Holds = []readiness.Hold{{By: "hold"}}
		}
		old.Roles[fmt.Sprint("r", i)] = record
	}
	var logged strings.Builder
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(0)
		kept := r.disk.stored().Roles
		if _, newest := kept["r19999"]; len(kept) != 1+1000+4000 || !newest || kept["r1"].Holds == nil {
			t.Errorf("%d roles are kept", len(kept))
		}
		r.reload(declare("r0", "p"))
		if r.statement("r0").Sequence <= 20000 {
			t.Errorf("a forgotten role's sequence went back to %d", r.statement("r0").Sequence)
		}
	}, func(r *rig) {
		r.must(r.disk.Save(background, old))
		r.log = callingLog(func(line []byte) { logged.Write(line) }).WithOptions(zap.IncreaseLevel(zap.WarnLevel))
	})
	if !strings.Contains(logged.String(), "role r0 is forgotten, with its hold") {
		t.Errorf("the log has %q", logged.String())
	}
}

// net/http and the reports recover from a panic, so the agent lives on after one.
func TestAPanicUnderTheLockFreezesNothing(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(time.Minute)
		func() {
			defer func() { _ = recover() }()
			r.core.update(func(*roles.Set) { panic("a bug") })
		}()
		if !r.core.mu.TryLock() {
			t.Error("the lock is still held")
		}
		r.core.mu.Unlock()
		r.set("web.p", readiness.Fail)
		r.sleep(11 * time.Second)
		r.expect("web", "dipping")
	})
}
