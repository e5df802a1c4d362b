package procfs

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

const afterName = ") Z 7 8 9 0 -1 4194304 1 2 3 4 5 6 7 8 20 0 3 0 12345 999 1\n"

func TestOwnProcess(t *testing.T) {
	s, err := ReadStat(os.Getpid())
	if err != nil || !s.Alive() || s.Parent != os.Getppid() || s.Started <= 0 {
		t.Errorf("got %+v, %v", s, err)
	}
	if pids, err := Pids(); !slices.Contains(pids, os.Getpid()) {
		t.Errorf("got %v, %v", pids, err)
	}
	if _, err := ReadStat(1 << 30); !Gone(err) {
		t.Errorf("got %v", err)
	}
}

func TestLongCommandLine(t *testing.T) {
	long := strings.Repeat("x", 20000)
	cmd := exec.Command("sh", "-c", "echo; read line", long, "end")
	_, _ = cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = out.Read(make([]byte, 1))
	line, err := ReadCmdline(cmd.Process.Pid, nil)
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	if string(line) != "sh -c echo; read line "+long+" end" {
		t.Errorf("got %d bytes, %v", len(line), err)
	}
}

// FuzzParseStat checks that no name can shift the fields, and that no line panics.
func FuzzParseStat(f *testing.F) {
	f.Add("nginx")
	f.Add("a) S 1 (b\n")
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = parseStat(1, []byte(name))
		want := Stat{PID: 42, Name: name, State: 'Z', Parent: 7, Group: 8, Threads: 3, Started: 123450 * time.Millisecond}
		if got, err := parseStat(42, []byte("42 ("+name+afterName)); got != want || err != nil || !got.Alive() {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
