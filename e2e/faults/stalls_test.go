//go:build e2e

package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

const webRole = "[role.web]\nsettle = 0\nprobe.p = { type = 'http', url = 'http://127.0.0.1:80/', interval = '200ms', timeout = 60 }\n"

// eventuallyShows waits for a GET of the agent's listener to hold text.
func eventuallyShows(t *testing.T, a *lab.Agent, path, text string) {
	t.Helper()
	lab.Eventually(t, path+" to show "+text, func() error {
		out := a.Node.Run(t, "curl", "--silent", "--include", "http://"+a.Address+path).Stdout
		return check(strings.Contains(out, text), "got %s", out)
	})
}

// startUnder starts an agent through a wrapper, such as prlimit, with folders that anyone may use.
func startUnder(t *testing.T, node *lab.Node, toml string, wrapper ...string) *lab.Agent {
	dir := lab.Dir(t)
	a := &lab.Agent{Node: node, Address: "127.0.0.1:7323", ConfigDir: dir, Socket: filepath.Join(dir, "run/sock")}
	node.Run(t, "install", "-d", "-m", "1777", filepath.Dir(a.Socket)).Expect(t, 0)
	a.Configure(t, toml)
	a.Process = node.Start(t, append(wrapper, lab.Binary(t), "serve", "--config", dir, "--socket", a.Socket, "--state-dir", filepath.Join(dir, "run/state"))...)
	eventuallyShows(t, a, "/healthz", "200 OK")
	return a
}

func TestAFullLogPipeStopsNoJudging(t *testing.T) {
	t.Parallel()
	node, dir := lab.Isolated(t), lab.Dir(t)
	_, code := countingServer(t, node, "127.0.0.1:80")
	pipe := filepath.Join(dir, "log")
	node.Run(t, "mkfifo", pipe).Expect(t, 0)
	// Each run of this probe logs 4 KiB, with a new cause.
	noisy := "[agent]\nlog_level = 'debug'\n[role.noisy.probe.p]\ntype = 'exec'\ninterval = '10ms'\npublish_output = true\n" +
		"command = 'echo $$; head -c 4000 /dev/zero | tr \"\\0\" x; exit 1'\n"
	report := fmt.Sprintf("[report.local]\ntype = 'file'\ndir = %q\n", dir)
	a := startUnder(t, node, webRole+noisy+report, "sh", "-c", `exec "$@" 2<>"$0"`, pipe)
	a.Await(t, "web", readiness.Ready)
	lab.Eventually(t, "dropped lines", func() error {
		metrics, err := node.Get("http://" + a.Address + "/metrics")
		return check(strings.Contains(metrics, "\nreadyd_log_ok 0") && !strings.Contains(metrics, "dropped_lines_total 0"), "%v", err)
	})

	code.Store(http.StatusInternalServerError)
	lab.Eventually(t, "the file report to follow", func() error {
		document, err := os.ReadFile(filepath.Join(dir, "web.json"))
		return check(strings.Contains(string(document), "status 500"), "%s, %v", document, err)
	})
	a.Readyd(t, "hold", "web").Expect(t, 0)
	a.Readyd(t, "status", "web").Expect(t, 3, "nothing is reading the agent's log")
	a.Stop(t).Expect(t, 0)
}

func TestAStateFolderThatNeverAnswers(t *testing.T) {
	t.Parallel()
	node := lab.Isolated(t).PrivateMounts(t)
	_, code := countingServer(t, node, "127.0.0.1:80")
	a := node.StartAgent(t, webRole)
	a.Await(t, "web", readiness.Ready)
	revive := lab.DeadMount(t, node, a.StateDir)
	eventuallyShows(t, a, "/healthz", "its folder does not answer")
	eventuallyShows(t, a, "/metrics", "\nreadyd_store_ok 0")
	a.Readyd(t, "status").Expect(t, 0, "cannot store its state", "hung")

	impatient := node.Start(t, "timeout", "1", lab.Binary(t), "--socket", a.Socket, "begin", "web", "--deployment", "v1")
	a.Readyd(t, "hold", "web").Expect(t, 1, "nothing was changed", "hung")
	impatient.Wait(t)
	a.Readyd(t, "begin", "web", "--deployment", "v2").Expect(t, 1, "nothing was changed", "hung")
	code.Store(http.StatusInternalServerError)
	eventuallyShows(t, a, "/v1/roles/web", "status 500")

	revive()
	eventuallyShows(t, a, "/healthz", "200 OK")
	a.Stop(t).Expect(t, 0)
	a.Start(t)
	if s := a.Statement(t, "web"); s.Deployment != "" || s.Hold != nil {
		t.Errorf("a refused command took effect: %+v", s)
	}
}

func TestAConfigurationFolderThatNeverAnswers(t *testing.T) {
	t.Parallel()
	node := lab.Isolated(t).PrivateMounts(t)
	a := node.StartAgent(t, webRole)
	lab.DeadMount(t, node, a.ConfigDir)
	a.Signal(syscall.SIGHUP)
	a.Readyd(t, "hold", "web").Expect(t, 0)
	lab.Eventually(t, "the reload to be rejected", func() error {
		return check(strings.Contains(a.Readyd(t, "status").Stdout, "reload was rejected"), "it is not")
	})
	a.Signal(syscall.SIGHUP)
	a.Stop(t).Expect(t, 0, "is a file system hung?")
}

func TestAnEditFreesAProbeFromADeadMount(t *testing.T) {
	t.Parallel()
	node, dead, dir := lab.Isolated(t).PrivateMounts(t), lab.Dir(t), lab.Dir(t)
	lab.DeadMount(t, node, dead)
	role := func(pidfile string) string {
		return fmt.Sprintf("[role.web]\nprobe.p = { type = 'process', pidfile = %q }\n", pidfile)
	}
	a := node.StartAgent(t, role(dead+"/pid"))
	eventuallyShows(t, a, "/v1/roles/web", "hung")
	// The second edit finds another live process, which is no restart.
	for i := range 2 {
		pid := node.Start(t, "sleep", "600").PID()
		a.Configure(t, role(lab.WriteFile(t, filepath.Join(dir, fmt.Sprint(i)), fmt.Sprint(pid))))
		a.Readyd(t, "reload").Expect(t, 0)
		a.Await(t, "web", readiness.Ready)
	}
	if history := a.Readyd(t, "history").Stdout; strings.Contains(history, "restarted") {
		t.Error(history)
	}
	a.Stop(t).Expect(t, 0)
}

func TestScriptsQueueUnderALimitOfTasks(t *testing.T) {
	t.Parallel()
	toml := "[role.web]\nsettle = 1\n"
	for i := range 40 {
		toml += fmt.Sprintf("probe.p%d = { type = 'exec', command = 'sleep 0.3', timeout = 60 }\n", i)
	}
	// The limit counts all of a user's tasks, so this one has none but the agent's.
	uid := fmt.Sprint(200000 + os.Getpid())
	a := startUnder(t, lab.Isolated(t), toml, "prlimit", "--nproc=100", "setpriv", "--reuid", uid, "--regid", uid, "--clear-groups")
	a.Await(t, "web", readiness.Ready)
	if log := a.Stop(t).Expect(t, 0).Stderr; strings.Contains(log, `"result":"fail"`) {
		t.Error(log)
	}
}

func TestHangingProbesUnderALimitOfFiles(t *testing.T) {
	t.Parallel()
	node := lab.Isolated(t)
	countingServer(t, node, "127.0.0.1:80")
	node.Listen(t, ":81") // nobody accepts, so whoever connects hangs
	toml := strings.Replace(webRole, "role.web", "role.zsound", 1)
	for i := range 1100 {
		toml += fmt.Sprintf("[role.hung%d.probe.p%d]\ntype = 'http'\nurl = 'http://127.0.%d.%d:81/'\ntimeout = 1\n", i/100, i, 1+i/200, 1+i%200)
	}
	a := startUnder(t, node, toml, "prlimit", "--nofile=1024")
	a.Readyd(t, "begin", "zsound", "--deployment", "v1").Expect(t, 0)
	a.Readyd(t, "wait", "zsound", "--deployment", "v1").Expect(t, 0)
	a.Readyd(t, "hold", "hung0").Expect(t, 0)
	if log := a.Stop(t).Expect(t, 0).Stderr; strings.Contains(log, "too many open files") || strings.Contains(log, "cannot store") {
		t.Error("it ran out of descriptors")
	}
}

func TestAnAgentThatWasStoppedBlamesNobody(t *testing.T) {
	t.Parallel()
	node := lab.Isolated(t)
	requests := make(chan struct{}, 1)
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		select {
		case requests <- struct{}{}:
		default:
		}
		time.Sleep(200 * time.Millisecond)
	})}
	l := node.Listen(t, "127.0.0.1:80")
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { server.Close() })
	a := node.StartAgent(t, "[role.web]\ngrace = 1\nprobe.p = { type = 'http', url = 'http://127.0.0.1:80/', interval = '300ms', timeout = 5 }\n")
	a.Await(t, "web", readiness.Ready)
	<-requests
	<-requests // so that it is stopped in the middle of a run
	a.Freeze(t)
	time.Sleep(8 * time.Second)
	a.Thaw()
	a.Readyd(t, "wait", "web").Expect(t, 0)
	history := a.Readyd(t, "history", "web").Stdout
	if !strings.Contains(history, "readyd could not look") || strings.Contains(history, "dipping") || strings.Contains(history, "failed") {
		t.Error(history)
	}
}
