// Package agent runs a readyd agent from tables of probe and report types, so that
// another program can add its own. The readyd command talks to it as to any agent.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/footprint"
	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/daemon/engine"
	"github.com/readyd/readyd/internal/daemon/httpapi"
	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/daemon/logging"
	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/host/script"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/report"
)

const (
	// startLimit is how long a start waits for the configuration, and for the state folder.
	startLimit = 30 * time.Second
	// shedAfter is how long after a load the first rounds are over, and their memory can go.
	shedAfter = 5 * time.Second
)

// Options says which agent to run.
type Options struct {
	// Config is a TOML file, or a folder with readyd.toml and conf.d/.
	Config string
	// StateDir is the folder for the key, deployments, holds and history.
	StateDir string
	// Socket is the path of the control socket.
	Socket string
	// Listen, unless nil, takes the place of the key agent.listen.
	Listen *string
	// Probes and Reports are the types that the configuration may name. Each is
	// nil for those that readyd comes with.
	Probes  probe.Types
	Reports report.Types
	// Log is nil for the standard error. The agent never waits for it.
	Log io.Writer
	// Version is shown in the log and the metrics.
	Version string
}

// ConfigError is a configuration that cannot be used. Its text has one mistake to a line.
type ConfigError struct{ error }

// Unwrap returns the error that lists the mistakes.
func (e *ConfigError) Unwrap() error { return e.error }

func (o *Options) load(host *probe.Host) (*engine.Plan, error) {
	types := engine.Types{Probes: o.Probes, Reports: o.Reports}
	if types.Probes == nil {
		types.Probes = probe.Builtin()
	}
	if types.Reports == nil {
		types.Reports = report.Builtin()
	}
	plan, err := engine.Load(o.Config, types, host)
	if err == nil && o.Listen != nil {
		plan.Agent.Listen = *o.Listen
	}
	return plan, err
}

// Validate returns the configuration that Run would use, or a [*ConfigError]. It runs nothing.
func Validate(o Options) (*config.Config, error) {
	host := probe.NewHost()
	defer host.Close()
	plan, err := o.load(host)
	if err == nil {
		if c := plan.Agent; c.Certificate != "" {
			_, err = identity.Open("", identity.Options{Name: c.Name, Key: c.Key, Certificate: c.Certificate})
		}
		err = errors.Join(err, httpapi.CheckTLS(plan.Agent))
	}
	if err != nil {
		return nil, &ConfigError{err}
	}
	return plan.Config, nil
}

// Run runs an agent until ctx ends. It reloads on SIGHUP, and keeps systemd informed
// if that started the process. A mistake in the configuration is a [*ConfigError].
func Run(ctx context.Context, o Options) error {
	hangup, stopSignals := catchSignals()
	defer stopSignals()
	if o.Log == nil {
		o.Log = os.Stderr
	}
	a := &assembly{Options: o, log: logging.New(o.Log), host: probe.NewHost(), shed: time.AfterFunc(shedAfter, debug.FreeOSMemory)}
	defer a.close()
	configPath, err := filepath.Abs(o.Config)
	if err != nil {
		return err
	}
	running, err := a.start(ctx)
	if err != nil {
		return err
	}
	a.server.Serve(running, a.log, o.Version, configPath)
	a.log.Info("serving", zap.String("version", o.Version), zap.String("listen", a.server.Address()),
		zap.String("socket", o.Socket), zap.Int("roles", len(running.Statements.Roles())))
	attend(ctx, running, hangup)
	return running.Stop()
}

// assembly holds the parts of an agent around its engine.
type assembly struct {
	Options
	log     *logging.Log
	host    *probe.Host
	shed    *time.Timer
	machine engine.Machine
	dir     *store.Dir
	server  *httpapi.Server
}

func (a *assembly) start(ctx context.Context) (*engine.Engine, error) {
	plan, err := stall.Call(ctx, new(stall.Guard), startLimit, a.reload)
	if err != nil {
		return nil, &ConfigError{err}
	}
	a.machine = engine.ThisMachine()
	if err := a.machine.CountSoftReboots(ctx); err != nil {
		a.log.Warn("this start counts as a reboot, since it may follow a soft one", zap.Error(err))
	}
	stored, err := a.openState(ctx)
	if err != nil {
		return nil, err
	}
	if a.server, err = httpapi.New(a.Socket, a.log.Logger); err != nil {
		return nil, err
	}
	running, err := engine.Start(ctx, plan, engine.Options{
		Machine: a.machine, Log: a.log.Logger, Disk: a.dir, Stored: stored, Limits: schedule.ProcessLimits(int(httpapi.PublicLimit())),
		Load: a.reload, Identify: a.identify, Configure: a.configure,
	})
	if refusal, ok := errors.AsType[*roles.Refusal](err); ok && refusal.Why == roles.Invalid {
		err = &ConfigError{err}
	}
	return running, err
}

func (a *assembly) openState(ctx context.Context) (stored.State, error) {
	type opened struct {
		dir   *store.Dir
		state stored.State
	}
	o, err := stall.Call(ctx, new(stall.Guard), startLimit, func() (o opened, err error) {
		o.dir, o.state, err = store.Open(a.StateDir, a.machine.ID)
		return o, err
	})
	if errors.Is(err, stall.ErrNoAnswer) {
		err = fmt.Errorf("cannot open the state folder %s: %w", a.StateDir, err)
	}
	a.dir = o.dir
	return o.state, err
}

func (a *assembly) reload() (*engine.Plan, error) {
	defer a.shed.Reset(shedAfter)
	defer footprint.Loading()()
	return a.load(a.host)
}

func (a *assembly) identify(c config.Agent) (*identity.Identity, error) {
	if err := httpapi.CheckTLS(c); err != nil {
		return nil, err
	}
	if _, err := c.Token.Value(); err != nil {
		a.log.Error("the listener refuses every reader until agent.token can be read", zap.Error(err))
	}
	return identity.Open(a.StateDir, identity.Options{MachineID: a.machine.ID, Name: c.Name, Key: c.Key, Certificate: c.Certificate})
}

func (a *assembly) configure(c config.Agent) error {
	if err := a.server.Configure(c); err != nil {
		return err
	}
	return a.log.Level.UnmarshalText([]byte(c.LogLevel))
}

func (a *assembly) close() {
	a.shed.Stop()
	// Any of these may wait for a probe or a file that is stuck.
	stall.Wait(2*time.Second, func() {
		if a.server != nil {
			a.server.Close()
		}
		if a.dir != nil {
			a.dir.Close()
		}
		a.host.Close()
		script.RetireKeeper()
	})
	a.log.Close()
}
