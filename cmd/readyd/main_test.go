package main

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"readyd": main})
}

// TestTranscripts runs testdata/*.txt. Each has its own $READYD_SOCKET and a
// loopback address, $ADDR, on which nothing listens yet.
func TestTranscripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "../../testdata/cli",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// The work folder's name may be too long for a socket.
			dir, err := os.MkdirTemp("", "readyd")
			if err != nil {
				return err
			}
			env.Defer(func() { os.RemoveAll(dir) })
			env.Setenv("READYD_SOCKET", filepath.Join(dir, "sock"))
			env.Setenv("ADDR", unusedAddress())
			examples, err := filepath.Abs("../../examples")
			if err != nil {
				return err
			}
			env.Setenv("EXAMPLES", examples)
			return worldUnwritable(env.WorkDir)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":      exits,
			"eventually": eventually,
		},
	})
}

// unusedAddress picks a loopback host of its own, so that parallel tests cannot take the port.
func unusedAddress() string {
	n := time.Now().UnixNano()
	host := net.IPv4(127, byte(1+n%250), byte(n>>8), byte(1+(n>>16)%250)).String()
	return net.JoinHostPort(host, "17323")
}

func worldUnwritable(dir string) error {
	return filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if err != nil {
			return err
		}
		return os.Chmod(path, info.Mode()&^0o022)
	})
}

// exits runs a command and checks its exit code: exits 3 readyd status web
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if got := exitCode(ts, args[1:]); got != args[0] {
		ts.Fatalf("exit code %s, want %s", got, args[0])
	}
}

// eventually repeats a command until it gives an exit code: eventually 1 readyd status web
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); exitCode(ts, args[1:]) != args[0]; time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("never got exit code %s", args[0])
		}
	}
}

func exitCode(ts *testscript.TestScript, command []string) string {
	err := ts.Exec(command[0], command[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return strconv.Itoa(exit.ExitCode())
	}
	ts.Check(err)
	return "0"
}
