package probe

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
)

// e2e/corpus tries the comparison on real servers.

const compareRole = "[role.web]\ntrial = '1m'\n[role.web.probe.compare]\ntype = 'compare'\n"

func loadComparison(t *testing.T, document string) (compare *Probe, err error) {
	t.Helper()
	host, path := NewHost(), filepath.Join(t.TempDir(), "readyd.toml")
	t.Cleanup(host.Close)
	if err := os.WriteFile(path, []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = config.Load(path, func(c *config.Config) {
		for _, role := range c.Roles {
			var built []*Probe
			for _, p := range role.Probes {
				built = append(built, Builtin().New(p, host))
			}
			Introduce(role, built)
			compare = built[0]
		}
	})
	return compare, err
}

func TestCompareRefusesWhatCouldNotFail(t *testing.T) {
	const mark = "\n[role.web.probe.mark]\ntype = 'mark'"
	every := "'" + strings.Join(readiness.Signals(), "', '") + "'"
	for document, want := range map[string]string{
		compareRole + mark: "nothing says what to compare",
		compareRole + "processes = 'a'\nignore = 'cpus'" + mark:            "cpu",
		compareRole + "processes = 'a'\nignore = [" + every + "]" + mark:   "could never fail",
		compareRole + "processes = '/usr/bin/a'" + mark:                    "without its folder",
		compareRole + "services = 'a b'" + mark:                            "write a unit",
		compareRole + "processes = 'a'\nphase = 'always'" + mark:           "trial",
		"[role.web.probe.compare]\ntype = 'compare'\nprocesses='a'" + mark: "the role has no trial",
	} {
		if _, err := loadComparison(t, document); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", document, err, want)
		}
	}
}

// compared is a process that holds files open, and its comparison.
type compared struct {
	*Probe
	in      Input
	pidfile string
	running *exec.Cmd
}

func newCompared(t *testing.T) *compared {
	c := &compared{pidfile: filepath.Join(t.TempDir(), "pid"), in: Input{Role: "web", Deployment: "1"}}
	var err error
	c.Probe, err = loadComparison(t, compareRole+fmt.Sprintf("ignore = 'host'\n[role.web.probe.process]\ntype = 'process'\npidfile = %q", c.pidfile))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.stop)
	return c
}

func (c *compared) stop() {
	if c.running != nil {
		_, _ = c.running.Process.Kill(), c.running.Wait()
	}
}

func (c *compared) restart(t *testing.T, held ...*os.File) {
	t.Helper()
	c.stop()
	c.running = exec.Command("sleep", "600")
	c.running.ExtraFiles = held
	if err := c.running.Start(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(c.pidfile, fmt.Append(nil, c.running.Process.Pid), 0o600); err != nil {
		t.Fatal(err)
	}
}

// deploy notes what runs, makes a change, and starts a trial.
func (c *compared) deploy(t *testing.T, change func()) {
	t.Helper()
	memo, err := c.Prepare(t.Context(), c.in)
	if err != nil {
		t.Fatal(err)
	}
	change()
	c.in.Before, c.in.AtStart, c.in.Deployment, c.in.BeganAt, c.in.Span = memo, memo, "2", time.Now(), Span{ID: 1, Stage: OnTrial}
	if r := c.Run(t.Context(), c.in); r.Outcome == readiness.Fail {
		t.Fatalf("at once: %+v", r)
	}
}

func (c *compared) end(t *testing.T, signal string) (Result, readiness.Finding) {
	c.in.Span.Stage = TrialOver
	r := c.Run(t.Context(), c.in)
	return r, r.Findings[slices.Index(readiness.Signals(), signal)]
}

func appendTo(t *testing.T, name, content string) *os.File {
	t.Helper()
	f, err := os.OpenFile(filepath.Join(t.TempDir(), name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = f.WriteString(content)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func TestCompareFindsALogAndPublishesNoneOfIt(t *testing.T) {
	t.Parallel()
	c, log := newCompared(t), appendTo(t, "access", "")
	c.restart(t, log)
	request := func(status int) string {
		return fmt.Sprintf(`::1 - - [%s] "GET /hunter HTTP/1.1" %d 50`+"\n", time.Now().Add(time.Second).Format("02/Jan/2006:15:04:05 -0700"), status)
	}
	fmt.Fprint(log, strings.Repeat(request(200), 100))
	c.deploy(t, func() { c.restart(t, log) })
	fmt.Fprint(log, strings.Repeat(request(500), 40))
	r, found := c.end(t, "requests")
	if !r.Final || found.Before != "0% of 100 failed" || found.After != "100% of 40 failed" || found.Detail != "GET /hunter" {
		t.Errorf("got %+v", r)
	}
	if strings.Contains(r.Cause+c.in.Before, "hunter") {
		t.Errorf("the path is published or stored: %s, %s", r.Cause, c.in.Before)
	}
}

func TestCompareTakesNoBinaryFileForALog(t *testing.T) {
	t.Parallel()
	c, data := newCompared(t), appendTo(t, "000003.log", strings.Repeat("\x01\x00\x02ERROR a\n", 100))
	c.restart(t, data)
	c.deploy(t, func() { c.restart(t, data) })
	if r, found := c.end(t, "errors"); r.Outcome != readiness.Pass || found.Judgement != readiness.NotSeen || found.Cause != "it holds no log open" {
		t.Errorf("got %+v", r)
	}
}

func TestCompareIsUnknownWhenALogIsGone(t *testing.T) {
	t.Parallel()
	c, log := newCompared(t), appendTo(t, "app.log", "")
	c.restart(t, log)
	fmt.Fprintln(log, time.Now().Add(time.Second).Format(time.RFC3339), "INFO started")
	c.deploy(t, func() {
		c.restart(t)
		// Nobody can read a folder as a log, not even root.
		if os.Remove(log.Name()) != nil || os.Mkdir(log.Name(), 0o700) != nil {
			t.Fatal("cannot replace the log")
		}
	})
	if r, found := c.end(t, "errors"); r.Gap != CouldNotLook || found.Judgement != readiness.Unreadable || !strings.Contains(r.Cause, log.Name()) {
		t.Errorf("got %+v", r)
	}
}

func TestCompareWatchesOnAfterItHasLostLines(t *testing.T) {
	t.Parallel()
	c, log := newCompared(t), appendTo(t, "app.log", "")
	c.restart(t, log)
	fmt.Fprint(log, strings.Repeat(time.Now().Add(time.Second).Format(time.RFC3339)+" INFO started\n", 500))
	c.deploy(t, func() { c.restart(t, log) })
	// So does a new process that is given the log without O_APPEND.
	overwriting, err := os.OpenFile(log.Name(), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer overwriting.Close()
	fmt.Fprintln(overwriting, "INFO reloaded")
	r, found := c.end(t, "errors")
	if r.Gap != TooFewSamples || !strings.Contains(found.Cause, "are missing: it was") {
		t.Fatalf("got %+v", r)
	}
	for deadline := time.Now().Add(time.Minute); r.Outcome == readiness.Unknown && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		r, found = c.end(t, "errors")
	}
	if r.Outcome != readiness.Pass || found.Judgement != readiness.NoWorse {
		t.Errorf("got %+v", r)
	}
}

func TestCompareShowsWhatAReleaseLoggedAsItDied(t *testing.T) {
	t.Parallel()
	c, log := newCompared(t), appendTo(t, "app.log", "ERROR an old one\n::1 - - \"GET / HTTP/1.1\" 200 50\n")
	c.restart(t, log)
	c.deploy(t, c.stop)
	c.in.Span.Stage, c.in.Broken = Starting, true
	if r := c.Run(t.Context(), c.in); r.Output != "" {
		t.Errorf("with nothing new: %+v", r)
	}
	const frame = "\n    at load (loader.js:10:3)"
	words := "Error: Cannot find module 'pad'" + strings.Repeat(frame, 3)
	fmt.Fprintln(log, words+strings.Repeat(frame, 40))
	if r := c.Run(t.Context(), c.in); r.Output != log.Name()+" ends with:\n"+words || r.Outcome != readiness.Unknown {
		t.Errorf("got %+v", r)
	}
}

func TestCompareHoldsNothingOutsideATrial(t *testing.T) {
	t.Parallel()
	c, log := newCompared(t), appendTo(t, "app.log", "")
	c.restart(t, log)
	c.deploy(t, func() { c.restart(t, log) })
	c.in.Span.Stage = Sliding
	if r := c.Run(t.Context(), c.in); r.Outcome != readiness.Pass || len(r.Findings) > 0 {
		t.Errorf("got %+v", r)
	}
	log.Close()
	open, _ := filepath.Glob("/proc/self/fd/*")
	for _, fd := range open {
		if name, _ := os.Readlink(fd); name == log.Name() {
			t.Error("the log is still open")
		}
	}
}

func TestCompareMindsNoProcessThatEndsDuringALook(t *testing.T) {
	t.Parallel()
	c := newCompared(t)
	start := func() {
		c.stop()
		c.running = exec.Command("sh", "-c", "while :; do sleep 0.002; done")
		if c.running.Start() != nil || os.WriteFile(c.pidfile, fmt.Append(nil, c.running.Process.Pid), 0o600) != nil {
			t.Fatal("cannot start it")
		}
	}
	start()
	c.deploy(t, start)
	for range 30 {
		if r, found := c.end(t, "crashes"); found.Judgement != readiness.NoWorse || r.Outcome != readiness.Pass && !strings.HasPrefix(r.Cause, "work") {
			t.Fatalf("got %+v", r)
		}
	}
}

func TestCompareCountsEveryOneOfManyLogs(t *testing.T) {
	t.Parallel()
	c := newCompared(t)
	var logs []*os.File
	for range 30 {
		logs = append(logs, appendTo(t, "site.log", ""))
	}
	c.restart(t, logs...)
	c.deploy(t, func() { c.restart(t, logs...) })
	for round := 1; round <= 2; round++ {
		for _, log := range logs {
			fmt.Fprintln(log, `::1 - - "GET / HTTP/1.1" 200 50`)
		}
		if _, found := c.end(t, "requests"); found.After != fmt.Sprintf("0%% of %d failed", 30*round) {
			t.Errorf("got %+v", found)
		}
	}
}
