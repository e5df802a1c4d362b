//go:build bench

package corpus

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/readiness"
)

const perSecond = 1000

func word() string {
	letters := make([]byte, 8)
	for i := range letters {
		letters[i] = byte('a' + rand.N(26))
	}
	return string(letters)
}

func accessLine(at time.Time, path string) string {
	return fmt.Sprintf(`10.1.%d.%d - - [%s] "GET %s HTTP/1.1" 200 5120 "https://shop.example/" "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0" 0.0%02d`+"\n",
		rand.N(250), rand.N(250), at.Format("02/Jan/2006:15:04:05 -0700"), path, rand.N(100))
}

func usualLine(at time.Time) string {
	return accessLine(at, fmt.Sprintf("/%c/item/%d", 'a'+rand.N(26), rand.N(100_000)))
}

func distinctLine(at time.Time) string {
	if rand.N(4) == 0 {
		return fmt.Sprintln(at.Format(time.RFC3339), "ERROR", word(), word(), word())
	}
	return accessLine(at, "/"+word()+"/"+word())
}

// shop is a process that holds a log open, and a stand-in for its traffic that writes to that log.
type shop struct {
	*lab.Agent
	log     *os.File
	pidfile string
}

// startShop gives the log a size, of which all but the last 100 s are a hole.
func startShop(t *testing.T, size int64, line func(time.Time) string) *shop {
	dir := lab.Dir(t)
	log, err := os.OpenFile(filepath.Join(dir, "access.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil || log.Truncate(size) != nil {
		t.Fatal("cannot make the log:", err)
	}
	t.Cleanup(func() { log.Close() })
	s := &shop{log: log, pidfile: filepath.Join(dir, "pid")}
	s.restart(t)
	var past bytes.Buffer
	for i := range 100 * perSecond {
		past.WriteString(line(time.Now().Add(time.Duration(i-100*perSecond) * time.Second / perSecond)))
	}
	if _, err := log.Write(past.Bytes()); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var writing sync.WaitGroup
	writing.Go(func() {
		for began, n := time.Now(), 0; ctx.Err() == nil; n++ {
			time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / perSecond)))
			fmt.Fprint(log, line(time.Now()))
		}
	})
	t.Cleanup(func() {
		stop()
		writing.Wait()
	})
	s.Agent = lab.Isolated(t).StartAgent(t, fmt.Sprintf(`[role.shop]
settle = 0
trial = "1m"
[role.shop.probe.process]
type = "process"
pidfile = %q
retry = "1s"
[role.shop.probe.compare]
type = "compare"`, s.pidfile))
	s.Await(t, "shop", readiness.Ready)
	return s
}

func (s *shop) restart(t *testing.T) {
	cmd := lab.Host().Command("sleep", "600")
	cmd.Stdout = s.log
	lab.WriteFile(t, s.pidfile, fmt.Sprint(lab.Start(t, cmd).PID()))
}

func (s *shop) cpu(t *testing.T) time.Duration {
	used, err := procfs.ReadCPU(s.PID())
	if err != nil {
		t.Fatal(err)
	}
	return used
}

func (s *shop) privateMiB(t *testing.T) float64 {
	status, err := procfs.ReadStatus(s.PID())
	if err != nil {
		t.Fatal(err)
	}
	return float64(status.Memory) / (1 << 20)
}

func TestCost(t *testing.T) {
	for _, c := range []struct {
		name string
		line func(time.Time) string
	}{{"26 routes", usualLine}, {"no two paths or messages alike", distinctLine}} {
		t.Run(c.name, func(t *testing.T) { measure(t, startShop(t, 5e9, c.line)) })
	}
}

func measure(t *testing.T, s *shop) {
	time.Sleep(45 * time.Second) // only lines from the life of the process stand for its release
	idle, began := s.privateMiB(t), time.Now()
	s.Readyd(t, "prepare", "shop").Expect(t, 0)
	noting := time.Since(began)
	s.restart(t)
	s.Readyd(t, "begin", "shop", "--deployment", "2").Expect(t, 0)
	used, peak, began := s.cpu(t), 0.0, time.Now()
	for time.Since(began) < 58*time.Second {
		peak = max(peak, s.privateMiB(t))
		time.Sleep(200 * time.Millisecond)
	}
	share := float64(s.cpu(t)-used) / float64(time.Since(began))
	t.Log(s.Readyd(t, "wait", "shop").Expect(t, 0).Stdout, s.Readyd(t, "status", "shop").Stdout)
	lab.Eventually(t, "the log to be closed", func() error {
		if open := lab.Host().Run(t, "ls", "-l", fmt.Sprintf("/proc/%d/fd", s.PID())).Stdout; strings.Contains(open, "access.log") {
			return fmt.Errorf("the agent holds %s", open)
		}
		return nil
	})
	used, began = s.cpu(t), time.Now()
	time.Sleep(20 * time.Second)
	resting := float64(s.cpu(t)-used) / float64(time.Since(began))
	t.Logf("noting the release before: %s; in the trial: %.2f%% of a core and %.1f MiB more; after it: %.3f%% of a core",
		noting.Round(10*time.Millisecond), 100*share, peak-idle, 100*resting)
	if noting > 2*time.Second || share > 0.03 || peak-idle > 10 || resting > 0.001 {
		t.Error("the limits are 2s, 3% and 10 MiB, and 0.1% for the whole agent after the trial")
	}
}
