package probetest

import (
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"testing"

	"github.com/readyd/readyd/probe"
)

func processEntry() Entry {
	sleeping := func(more string, signal syscall.Signal) Keys {
		return func(t *testing.T) string {
			daemon := exec.Command("sleep", "600")
			must(t, daemon.Start())
			t.Cleanup(func() { _, _ = daemon.Process.Kill(), daemon.Wait() })
			if signal != 0 {
				must(t, daemon.Process.Signal(signal))
				_, err := syscall.Wait4(daemon.Process.Pid, nil, syscall.WUNTRACED, nil)
				must(t, err)
			}
			return fmt.Sprintf("pidfile = %q\n%s", Save(t, fmt.Sprint(daemon.Process.Pid)), more)
		}
	}
	return Entry{
		Sound:  sleeping("current = true\nmax_memory = '1GB'", 0),
		Absent: Fixed("pidfile = '/no/such/pidfile'"),
		Unclear: map[string]Keys{
			"garbled pidfile": func(t *testing.T) string { return fmt.Sprintf("pidfile = %q", Save(t, Secret)) },
			"stopped":         sleeping("", syscall.SIGSTOP),
			"no workers":      sleeping("workers = 1", 0),
			"another's port": func(t *testing.T) string {
				return sleeping(fmt.Sprintf("listens = [%q]", Serve(t, func(net.Conn) {})), 0)(t)
			},
		},
	}
}

func snapshotEntry() Entry {
	memo := fmt.Sprintf(`{"version":1,"listeners":[{"address":%q,"program":"shop"}]}`, Closed())
	return Entry{Sound: Fixed("ignore = 'shop'"), Unclear: map[string]Keys{"lost": Fixed("")}, Input: probe.Input{Span: probe.Span{Memo: memo}}}
}

func compareEntry() Entry {
	const role = "\n[role.web]\ntrial = '1m'\n[role.web.probe.q]\ntype = 'mark'"
	running := func(t *testing.T) string {
		daemon := exec.Command("sleep", "600")
		daemon.Args[0] = "compared-daemon"
		must(t, daemon.Start())
		t.Cleanup(func() { _, _ = daemon.Process.Kill(), daemon.Wait() })
		return "processes = 'compared-daemon'" + role
	}
	return Entry{
		Sound: running, Unclear: map[string]Keys{"misspelt": Fixed("processes = 'no-such-daemon'" + role)},
		Input: probe.Input{Span: probe.Span{Stage: probe.TrialOver}},
	}
}
