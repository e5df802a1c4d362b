//go:build e2e || bench || soak

package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Result is how a command ended.
type Result struct {
	Code           int // -1 after a signal
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\n%s%s", r.Code, r.Stdout, r.Stderr)
}

// Expect fails the test unless the command exited with code and printed each of
// texts, on either stream.
func (r Result) Expect(t testing.TB, code int, texts ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("want exit %d, got %s", code, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			t.Fatalf("want %q in the output, got %s", text, r)
		}
	}
	return r
}

// Process is a command that runs in the background, in a process group of its
// own. The rest of the group is killed when the command ends.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr *os.File
	done           chan struct{}
}

// Start starts cmd, and kills it when the test ends. If the test failed, the
// end of the output is logged.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := start(t, cmd)
	t.Cleanup(func() {
		p.Kill()
		if output := p.Output(); t.Failed() && output != "" {
			t.Logf("%s printed:\n%s", cmd, output[max(0, len(output)-3000):])
		}
		p.close()
	})
	return p
}

// Run runs cmd to its end. Daemons that it starts and that leave its process
// group live on; in a namespace they end with the test.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	p := start(t, cmd)
	defer p.close()
	defer p.Kill()
	return p.Wait(t)
}

func start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, stdout: spool(t), stderr: spool(t), done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = p.stderr
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	must(t, cmd.Start())
	killGroup, err := guard(`kill -s KILL -- "-$1"`, nil, strconv.Itoa(p.PID()))
	if err != nil {
		t.Fatal(errors.Join(err, cmd.Process.Kill()))
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // Wait reads the status from cmd
		killGroup()
	}()
	return p
}

// spool returns a nameless file. Unlike a pipe it never blocks its writer, and
// a daemon that inherits it does not keep the reader waiting.
func spool(t testing.TB) *os.File {
	t.Helper()
	f, err := os.CreateTemp("", "readyd-lab-")
	must(t, err)
	must(t, os.Remove(f.Name()))
	return f
}

func contents(f *os.File) string {
	data, _ := io.ReadAll(io.NewSectionReader(f, 0, 1<<40))
	return string(data)
}

func (p *Process) close() {
	p.stdout.Close()
	p.stderr.Close()
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// PeakMiB returns the most resident memory so far, or 0 once the process has ended.
// The figure from wait4 would not do: it includes the memory of the process that forked.
func (p *Process) PeakMiB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// Output returns what the process has printed so far: stdout, then stderr.
func (p *Process) Output() string { return contents(p.stdout) + contents(p.stderr) }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal signals the process, unless it has ended.
func (p *Process) Signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// Freeze stops the process where it is, so that the kernel still accepts
// connections that nobody answers. Thaw lets it go on.
func (p *Process) Freeze(t testing.TB) {
	t.Helper()
	p.Signal(syscall.SIGSTOP)
	Eventually(t, "the process to stop", func() error {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
		if err == nil && !strings.Contains(string(status), "T (stopped)") {
			return errors.New("it still runs")
		}
		return err
	})
}

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Wait waits for the process to end.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(2 * Patience):
		t.Fatalf("%s did not end; it printed:\n%s", p.cmd, p.Output())
	}
	return Result{Code: p.cmd.ProcessState.ExitCode(), Stdout: contents(p.stdout), Stderr: contents(p.stderr)}
}

// Stop sends SIGTERM, and waits for the process to end.
func (p *Process) Stop(t testing.TB) Result {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait(t)
}

// Kill sends SIGKILL, and waits for the process to end.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}
