package agent

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/readyd/readyd/internal/daemon/engine"
)

func catchSignals() (hangup chan os.Signal, stop func()) {
	hangup = make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	// A reader of the log that goes away must not take the agent with it.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	return hangup, func() {
		signal.Stop(hangup)
		signal.Stop(brokenPipe)
	}
}

// attend keeps systemd informed and reloads on request, until ctx ends.
func attend(ctx context.Context, e *engine.Engine, hangup <-chan os.Signal) {
	var reloading sync.WaitGroup
	defer reloading.Wait()
	reloading.Go(func() { // apart, so that a slow reload does not starve the watchdog
		for {
			select {
			case <-hangup:
				_, _ = e.Reloader.Reload(ctx) // the engine logs the outcome
			case <-ctx.Done():
				return
			}
		}
	})
	var watchdog <-chan time.Time
	if period, _ := daemon.SdWatchdogEnabled(false); period > 0 {
		watchdog = time.Tick(period / 3)
	}
	notify(daemon.SdNotifyReady)
	for {
		select {
		case <-watchdog:
			e.Alive()
			notify(daemon.SdNotifyWatchdog)
		case <-ctx.Done():
			notify(daemon.SdNotifyStopping)
			return
		}
	}
}

// notify does nothing unless systemd started the agent, and a message that is lost shows there.
func notify(state string) { _, _ = daemon.SdNotify(false, state) }
