package probe

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
)

// logWriter is a shell that has the log as its standard output.
type logWriter struct {
	t       *testing.T
	cmd     *exec.Cmd
	pidfile string
	orders  io.WriteCloser
	answers *bufio.Reader
}

// obeys runs each line that it is told, until its input ends.
const obeys = `while read -r order; do eval "$order"; echo >&2; done`

func (l watchedLog) starts(script string) *logWriter {
	log, err := os.OpenFile(l.path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	succeeds(l.t, err)
	defer log.Close()
	w := &logWriter{t: l.t, cmd: exec.Command("sh", "-c", script)}
	w.cmd.Stdout, w.cmd.SysProcAttr = log, &syscall.SysProcAttr{Setpgid: true}
	w.orders, err = w.cmd.StdinPipe()
	succeeds(l.t, err)
	answers, err := w.cmd.StderrPipe()
	succeeds(l.t, err)
	w.answers = bufio.NewReader(answers)
	succeeds(l.t, w.cmd.Start())
	l.t.Cleanup(func() {
		if w.cmd.ProcessState == nil {
			_ = syscall.Kill(-w.cmd.Process.Pid, syscall.SIGKILL)
			_ = w.cmd.Wait()
		}
	})
	w.pidfile = saveFile(l.t, filepath.Join(filepath.Dir(l.path), "shop.pid"), fmt.Sprintln(w.cmd.Process.Pid))
	return w
}

func (w *logWriter) does(order string) {
	_, err := fmt.Fprintln(w.orders, order)
	succeeds(w.t, err)
	_, err = w.answers.ReadString('\n')
	succeeds(w.t, err)
}

func (w *logWriter) stops() {
	succeeds(w.t, w.orders.Close())
	succeeds(w.t, w.cmd.Wait())
}

// afterAStartTick waits until a process that starts now is later than the lines so far.
func (l watchedLog) afterAStartTick() {
	l.awaitRead()
	time.Sleep(2 * procfs.Tick)
}

func TestWhatTheOldReleaseLogsUntilItEndsIsItsOwn(t *testing.T) {
	const cacheMiss = `echo '{"level":"error","ts":1.5,"msg":"cache_miss"}'`
	for news, outcome := range map[string]string{"echo up": "pass", "echo up; " + cacheMiss: "fail", "echo silent on that": "fail"} {
		l := newWatchedLog(t, "expect = 'up'", "forbid = 'error|Traceback'")
		old := l.starts(obeys + "; echo Traceback")
		old.does(cacheMiss)
		l.prepare()
		old.does("echo up; " + cacheMiss)
		old.stops()
		l.afterAStartTick()
		l.starts(obeys).does(news)
		l.is(outcome, "")
		l.reload()
		l.is(outcome, "")
	}
}

func TestTheRolesProcessIsTheOldReleaseThoughItDoesNotHoldTheLog(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'ERROR'")
	old := l.starts("exec >/dev/null; " + obeys)
	old.does("true")
	subjectOn(t, l.host, "type = 'process'", keyIs("pidfile", old.pidfile)).passes(t)
	l.prepare()
	old.does("echo ERROR >>" + l.path)
	l.awaitRead()
	old.stops()
	l.gets("ERROR from a script that runs before the new release\n")
	l.starts(obeys).does("true")
	l.is("fail", "is 1,")
}

func TestAProcessThatIsNotReplacedIsTheNewRelease(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'ERROR'")
	service := l.starts(obeys)
	service.does("true")
	l.prepare()
	service.does("echo ERROR")
	l.in.BeganAt = time.Now().Add(time.Hour)
	if r := l.is("fail", "is 1,"); r.Final {
		t.Error("it was certain while the process might yet be replaced")
	}
	l.in.BeganAt = time.Now().Add(-handoverTime)
	if r := l.is("fail", "is 1,"); !r.Final {
		t.Error("it was not certain in the end")
	}
	service.stops()
	l.is("fail", "is 1,")
}

func TestTheOldReleaseMayEndJustAfterBegin(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'ERROR'")
	old := l.starts(obeys)
	old.does("true")
	l.prepare()
	old.does("echo ERROR")
	l.in.BeganAt = time.Now().Add(time.Hour)
	l.is("fail", "is 1,")
	old.stops()
	l.afterAStartTick()
	l.starts(obeys).does("echo up")
	l.is("pass", "")
	l.reload()
	l.is("pass", "")
}

func TestWhileTwoReleasesRunTheirLinesCount(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'ERROR'")
	old := l.starts(obeys)
	old.does("true")
	l.prepare()
	next := l.starts(obeys)
	l.afterAStartTick()
	next.does("echo ERROR")
	l.awaitRead()
	old.stops()
	l.is("fail", "is 1,")
}

func TestAReloadExcusesTheOldWorkersAndNotTheirParent(t *testing.T) {
	for byParent, outcome := range map[string]string{"echo reloading": "pass", "echo ERROR in the configuration": "fail"} {
		l := newWatchedLog(t, "forbid = 'ERROR'")
		worker := "sh -c 'echo >&2; " + obeys + "'"
		service := l.starts(worker + "; " + byParent + "; sleep 0.1; " + worker + "; true")
		_, err := service.answers.ReadString('\n')
		succeeds(t, err)
		l.prepare()
		for range 3 { // a parent is cleared by two looks at which it sleeps
			awaitSleeping(t, service.cmd.Process.Pid)
			l.awaitRead()
		}
		service.does("echo ERROR of the old worker")
		l.afterAStartTick()
		service.does("exit")
		l.is(outcome, "")
	}
}

func awaitSleeping(t *testing.T, pid int) {
	for ; ; time.Sleep(time.Millisecond) {
		now, err := procfs.ReadStat(pid)
		succeeds(t, err)
		if now.State == 'S' {
			return
		}
	}
}
