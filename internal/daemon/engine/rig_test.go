package engine

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "7323") // a default, which the command line overrides
	goleak.VerifyTestMain(m)
}

// service is a stand-in for what one probe looks at.
type service struct {
	result   readiness.Result
	instance string
	takes    time.Duration
	busy     bool
	runs     []seenRun
	figure   probe.Figure
	memo     string
	// slowToPrepare makes Prepare run out of time.
	slowToPrepare bool
	// unrecorded keeps runs empty.
	unrecorded bool
	// check, if set, answers in place of the fields above.
	check func(context.Context, probe.Input) probe.Result
}

// blind is a service's result that makes its probe return [probe.Blind].
const blind readiness.Result = "blind"

var background = context.Background()

type seenRun struct {
	started, ended time.Time
	result         readiness.Result
	instance       string
	blind          bool
	in             probe.Input
}

type fataler interface {
	Helper()
	Fatalf(string, ...any)
	Errorf(string, ...any)
}

// rig is an agent in a synctest bubble, with stand-ins for its services, disk and clocks.
type rig struct {
	*Engine
	t      fataler
	path   string
	disk   *memory
	id     *identity.Identity
	log    *zap.Logger
	limits schedule.Limits
	// beforeLoad, if set, is called as the configuration is read.
	beforeLoad func()
	// defaultSettle keeps the default of settle, in place of the rig's shortSettle.
	defaultSettle bool
	boots         int
	boot          time.Time

	mu       sync.Mutex
	services map[string]*service // by ROLE.PROBE
	skew     time.Duration       // of the wall clock
	frozen   time.Duration       // time that passed while no timer fired
}

// inBubble runs test against an agent with this configuration.
func inBubble(t *testing.T, toml string, test func(*rig), before ...func(*rig)) {
	t.Helper()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, dir, toml, before...)
		defer func() { _ = r.Stop() }()
		test(r)
	})
}

func newRig(t fataler, dir, toml string, before ...func(*rig)) *rig {
	r := &rig{
		t: t, path: filepath.Join(dir, "readyd.toml"), id: identity.Ephemeral(), boot: time.Now(),
		disk: newMemory(), log: zap.NewNop(), limits: schedule.Limits{Connections: 4096, Scripts: 256, Local: 1024}, services: map[string]*service{},
	}
	for _, set := range before {
		set(r)
	}
	r.write(toml)
	r.start()
	return r
}

// declare declares a probe, which the rig answers for.
func declare(role, name string, settings ...string) string {
	s := fmt.Sprintf("\n[role.%s.probe.%s]\ntype = 'standin'\nservice = '%[1]s.%[2]s'\n", role, name)
	for _, line := range settings {
		s += line + "\n"
	}
	return s
}

func (r *rig) write(toml string) { r.must(os.WriteFile(r.path, []byte(toml), 0o600)) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) changed(_ Outcome, err error) {
	r.t.Helper()
	r.must(err)
}

func (r *rig) load() (*Plan, error) {
	if r.beforeLoad != nil {
		r.beforeLoad()
	}
	types := Types{Probes: probe.Builtin(), Reports: report.Builtin()}
	types.Probes["standin"] = probe.Type{New: r.newStandIn}
	plan, err := Load(r.path, types, probe.NewHost())
	if err != nil || r.defaultSettle {
		return plan, err
	}
	for i := range plan.specs {
		if policy := &plan.specs[i].Policy; policy.SettleRuns > 0 {
			policy.Settle, policy.SettleRuns = shortSettle, 0
		}
	}
	return plan, nil
}

// shortSettle is that of a role which sets none, where settling is not the subject.
const shortSettle = 2 * time.Second

func withDefaultSettle(r *rig) { r.defaultSettle = true }

func (r *rig) machine() Machine {
	boot := r.boot
	return Machine{
		Boot: fmt.Sprint("boot", r.boots),
		Uptime: func() verdict.Instant {
			r.mu.Lock()
			defer r.mu.Unlock()
			return time.Since(boot) + r.frozen
		},
		Wall: func() time.Time {
			r.mu.Lock()
			defer r.mu.Unlock()
			return time.Now().Add(r.skew)
		},
	}
}

func (r *rig) start() {
	plan, err := r.load()
	r.must(err)
	r.Engine, err = Start(background, plan, Options{
		Machine: r.machine(), Log: r.log, Disk: r.disk, Stored: r.disk.stored(), Limits: r.limits, Load: r.load,
		Identify:  func(config.Agent) (*identity.Identity, error) { return r.id, nil },
		Configure: func(config.Agent) error { return nil },
	})
	r.must(err)
}

// restart stops the agent in good order, and starts another.
func (r *rig) restart() {
	r.must(r.Stop())
	r.start()
}

// freeze lets time pass while no timer fires, as under SIGSTOP or a suspend.
func (r *rig) freeze(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frozen += d
}

// kill ends the agent with nothing more written, as kill -9 does.
func (r *rig) kill() {
	synctest.Wait()
	behind := r.disk.isBehind()
	r.disk.fail(os.ErrClosed)
	_ = r.Stop()
	r.disk.fail(nil)
	r.disk.setBehind(behind)
}

func (r *rig) crash() {
	r.kill()
	r.start()
}

func (r *rig) orderlyReboot() {
	r.must(r.Stop())
	r.boots, r.boot = r.boots+1, time.Now()
	r.start()
}

// reboot is a power cut.
func (r *rig) reboot() {
	r.kill()
	r.boots, r.boot = r.boots+1, time.Now()
	r.start()
}

func (r *rig) begin(role, deployment string) {
	r.t.Helper()
	r.changed(r.Commands.Begin(background, role, protocol.Begin{Deployment: deployment}))
}

func (r *rig) reload(toml string) protocol.Reloaded {
	r.t.Helper()
	r.write(toml)
	done, err := r.Reloader.Reload(background)
	r.must(err)
	return done
}

// with changes or reads a service, which passes until told otherwise.
func (r *rig) with(name string, do func(*service)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.services[name] == nil {
		r.services[name] = &service{result: readiness.Pass, instance: "1", takes: time.Millisecond}
	}
	do(r.services[name])
}

func (r *rig) set(name string, result readiness.Result) {
	r.with(name, func(s *service) { s.result = result })
}

// answer makes a probe give one result from now on.
func (r *rig) answer(name string, result probe.Result) {
	r.with(name, func(s *service) { s.check = func(context.Context, probe.Input) probe.Result { return result } })
}

func (r *rig) runs(name string) (runs []seenRun) {
	r.with(name, func(s *service) { runs = slices.Clone(s.runs) })
	return runs
}

// standIn is a probe type that asks the rig's service of the name in its key "service".
type standIn struct {
	*rig
	name string
}

func (r *rig) newStandIn(k *probe.Keys) probe.Checker {
	k.Declare(probe.Traits{
		Address: k.String("address", ""), Script: k.Bool("script", false), Root: k.Bool("root", false),
		RunsBeforeTrial: k.Bool("early", false),
	})
	return standIn{r, k.String("service", "")}
}

// Prepare returns what the service says.
func (p standIn) Prepare(ctx context.Context, _ probe.Input) (string, error) {
	var now service
	p.with(p.name, func(s *service) { now = *s })
	if now.slowToPrepare {
		<-ctx.Done()
		return "", errors.New("it took too long")
	}
	return now.memo, nil
}

func (p standIn) Check(ctx context.Context, in probe.Input) probe.Result {
	run := seenRun{started: time.Now(), in: in}
	var now service
	p.with(p.name, func(s *service) {
		if s.busy {
			p.t.Errorf("%s overlaps itself", p.name)
		}
		now, s.busy = *s, true
	})
	result := probe.Result{Outcome: now.result, Instance: now.instance, Figure: now.figure}
	if now.check != nil {
		result = now.check(ctx, in)
	} else {
		// A cancelled run still reports what it saw, so the agent must know to discard it.
		select {
		case <-time.After(now.takes):
		case <-ctx.Done():
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			result.Outcome = readiness.Fail
		}
		switch result.Outcome {
		case readiness.Fail:
			result = probe.No("it is down")
			result.Output = "hunter2"
		case readiness.Unknown:
			result = probe.Unknown("it cannot be told")
		case blind:
			result = probe.Blind("systemd is silent")
		}
	}
	run.ended, run.result, run.instance = time.Now(), result.Outcome, result.Instance
	run.blind = result.Gap != 0
	p.with(p.name, func(s *service) {
		s.busy = false
		if !s.unrecorded && !errors.Is(ctx.Err(), context.Canceled) {
			s.runs = append(s.runs, run)
		}
	})
	return result
}

func (r *rig) history(role string) (past []stored.Transition) {
	r.t.Helper()
	r.must(r.Records.History(background, role, func(rows []stored.Transition) error {
		past = append(past, rows...)
		return nil
	}))
	return past
}

func (r *rig) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) read(role string, reader roles.Reader) *readiness.Statement {
	r.t.Helper()
	doc, err := r.Statements.Document(role, reader)
	r.must(err)
	s := new(readiness.Statement)
	r.must(json.Unmarshal(doc.JSON, s))
	return s
}

// statement is read without the cost of a signature.
func (r *rig) statement(role string) (s *readiness.Statement) {
	r.t.Helper()
	r.must(r.core.withRole(role, func(set *roles.Set, role *roles.Role) error {
		s = set.Statement(role, 0, roles.Reader{})
		return nil
	}))
	return s
}

type writerFunc func([]byte)

func (f writerFunc) Write(line []byte) (int, error) {
	f(line)
	return len(line), nil
}

// callingLog hands each line to take.
func callingLog(take func(line []byte)) *zap.Logger {
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(writerFunc(take)), zap.DebugLevel))
}

// expect checks a role's reason, or that it is "ready".
func (r *rig) expect(role, want string) *readiness.Statement {
	r.t.Helper()
	s := r.read(role, roles.Reader{})
	if got := string(s.Reason); got != want && string(s.State) != want {
		r.t.Fatalf("%s is %s (%s: %s), want %s", role, s.State, s.Reason, s.Cause, want)
	}
	return s
}
