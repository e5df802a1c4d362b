//go:build e2e

package reports

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
)

func manyRoles(n int, address string) string {
	var roles strings.Builder
	for i := range n {
		fmt.Fprintf(&roles, "[role.r%d]\nsettle = 0\nprobe.port = { type = 'tcp', address = %q, timeout = 30 }\n", i, address)
	}
	return roles.String()
}

// census verifies every statement in dir, and counts them by state.
func census(t *testing.T, dir string) map[readiness.State]int {
	paths, err := filepath.Glob(filepath.Join(dir, "*.json"))
	must(t, err)
	states := map[readiness.State]int{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // swept just now
		}
		s, err := readiness.InsecureVerifier().Verify(data)
		if err != nil {
			t.Fatalf("%s is torn: %v", path, err)
		}
		states[s.State]++
	}
	return states
}

func TestAThousandFilesSurviveKillsAndAreSweptAfterwards(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	service := reporttest.NewGate(t, http.NotFoundHandler()).Listener.Addr().String()
	report := fmt.Sprintf("[report.local]\ntype = 'file'\ndir = %q\n", dir)
	a := lab.Host().StartAgent(t, manyRoles(1000, service)+report+"refresh = '100ms'")
	awaitReady := func(want int) {
		lab.Eventually(t, "the files to say ready", func() error {
			if states := census(t, dir); states[readiness.Ready] != want {
				return fmt.Errorf("they say %v", states)
			}
			return nil
		})
	}
	for i := range 5 {
		time.Sleep(time.Duration(37*i) * time.Millisecond) // it is writing all the time
		a.Kill()
		census(t, dir)
		a.Start(t)
	}
	awaitReady(1000)
	a.Kill()
	lab.WriteFile(t, filepath.Join(dir, fmt.Sprintf(".readyd-tmp-%d-1", a.PID())), `{"sta`) // in case no kill has left one

	a.Configure(t, manyRoles(1, service)+report)
	a.Start(t)
	awaitReady(1)
	eventuallyPrints(t, "[]", func() string {
		left, _ := filepath.Glob(filepath.Join(dir, ".*"))
		return fmt.Sprint(left)
	})
	eventuallyPrints(t, "cleared a stale", a.Output)
	a.Stop(t).Expect(t, 0)
	lab.Host().Readyd(t, "verify", filepath.Join(dir, "r0.json"), "--insecure").Expect(t, 3, "agent_stopped")
}

// smallDisk returns a folder on a file system of 64 KiB, in a mount namespace of its own.
func smallDisk(t *testing.T) string {
	dir := lab.Dir(t)
	holder := lab.Host().Start(t, "unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=64k small "$0" && echo mounted && exec sleep 3600`, dir)
	eventuallyPrints(t, "mounted", holder.Output)
	return fmt.Sprintf("/proc/%d/root%s", holder.PID(), dir)
}

func TestAFullDiskKeepsNoStaleReady(t *testing.T) {
	t.Parallel()
	for kind, name := range map[string]string{"file": "web.json", "facter": "readyd.json"} {
		dir := smallDisk(t)
		path, filler := filepath.Join(dir, name), filepath.Join(dir, "filler")
		content := func() string {
			data, _ := os.ReadFile(path)
			return strings.ReplaceAll(string(data), " ", "")
		}
		a := lab.Host().StartAgent(t, webRole+fmt.Sprintf("[report.local]\ntype = %q\ndir = %q", kind, dir))
		deploy(t, a, "v1")
		eventuallyPrints(t, `"state":"ready"`, content)
		// With a second name, removing the file frees no room for the next.
		must(t, os.Link(path, filepath.Join(dir, "copy")))
		if err := os.WriteFile(filler, make([]byte, 1<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("the disk did not fill: %v", err)
		}
		a.Readyd(t, "hold", "web").Expect(t, 0)
		behind(t, a, "no space left on device")
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is still there: %s", name, content())
		}
		must(t, os.Remove(filler))
		eventuallyPrints(t, `"reason":"held"`, content)
	}
}

func TestAHungReceiverDelaysNoProbe(t *testing.T) {
	t.Parallel()
	receiver := reporttest.NewGate(t, http.NotFoundHandler())
	receiver.Set(reporttest.Hung)
	a := lab.Host().StartAgent(t, webRole+fmt.Sprintf("[report.hook]\ntype = 'webhook'\nurl = '%s?key=%s'\ntimeout = '1h'", receiver.URL, reporttest.Secret))
	eventuallyPrints(t, "true", func() string { return fmt.Sprint(receiver.Holding()) })
	deploy(t, a, "v1")
	a.Readyd(t, "reload").Expect(t, 0)
	a.Readyd(t, "wait", "web", "--deployment", "v1").Expect(t, 0)
	if log := a.Stop(t).Expect(t, 0, "before its last word").String(); strings.Contains(log, reporttest.Secret) {
		t.Errorf("the log holds the URL's query:\n%s", log)
	}
}
