//go:build e2e

package deploy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

const versionRole = `
[role.web]
settle = 0
ports = [8080]
linger = "1h"
[role.web.probe.version]
type = "file"
path = "%s/version"
expect = '^${deployment}$'
`

// stallAfter serves a socket that leads to the agent, but keeps back the answer to the nth command of a name.
func stallAfter(t *testing.T, a *lab.Agent, command string, nth int32) (socket string, stalled *atomic.Bool) {
	socket, stalled = a.Socket+".proxy", new(atomic.Bool)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	var seen atomic.Int32
	server := &http.Server{Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "readyd" },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return lab.Host().Dial(ctx, "unix", a.Socket)
		}},
		ModifyResponse: func(r *http.Response) error {
			if path.Base(r.Request.URL.Path) == command && seen.Add(1) == nth {
				stalled.Store(true)
				<-r.Request.Context().Done()
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) {},
	}}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	t.Cleanup(func() { server.Close() })
	return socket, stalled
}

func TestEndedAtEachStep(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]struct {
		// The deploy is ended after the nth such command, or once it has printed this.
		command string
		nth     int32
		printed string
		// settings are added to the role, and script replaces the installation.
		settings, script string
		// What status says after kill -9, and after Ctrl-C.
		killed, interrupted string
	}{
		"prepared":       {command: "prepare", nth: 1, killed: "ready", interrupted: "ready"},
		"held":           {command: "hold", nth: 1, killed: "waits for traffic", interrupted: "before its command ran"},
		"notice":         {printed: "to notice", settings: `role.web.notice = "1h"`, killed: "waits for traffic", interrupted: "before its command ran"},
		"linger":         {printed: "1 connection to port 8080", killed: "waits for traffic", interrupted: "before its command ran"},
		"prepared again": {command: "prepare", nth: 2, killed: "waits for traffic", interrupted: "before its command ran"},
		"command":        {printed: "busy\n", script: "echo busy; exec sleep 3600", killed: "is being applied", interrupted: "was interrupted"},
		"begun":          {command: "begin", nth: 1, script: "true", killed: "does not match", interrupted: "does not match"},
		"waiting":        {printed: "judging", script: "true", killed: "does not match", interrupted: "does not match"},
		"draining": {
			printed: "waits until the cluster", killed: "ready", interrupted: "ready",
			settings: `role.web.drain = { peers = ["127.0.0.1:7001"], insecure = true, keep = 1 }`,
		},
	} {
		for signal, want := range map[syscall.Signal]string{syscall.SIGKILL: step.killed, syscall.SIGINT: step.interrupted} {
			t.Run(name+" "+signal.String(), func(t *testing.T) {
				t.Parallel()
				dir := lab.Dir(t)
				a := lab.Isolated(t).StartAgent(t, fmt.Sprintf(versionRole, dir))
				deploy := func(id, script string, flags ...string) *lab.Process {
					if script == "" {
						script = "echo " + id + " >version"
					}
					cmd := a.Command(t, append(append([]string{"deploy", "web", "--deployment", id}, flags...), "--", "sh", "-c", script)...)
					cmd.Dir = dir
					return lab.Start(t, cmd)
				}
				deploy("1", "").Wait(t).Expect(t, 0)

				extra := lab.WriteFile(t, a.ConfigDir+"/conf.d/extra.toml", step.settings+"\n# for this step\n")
				a.Readyd(t, "reload").Expect(t, 0)
				a.Await(t, "web", readiness.Ready)
				hangUp := func() {}
				if name == "linger" {
					hangUp = connect(t, a.Node)
				}
				socket, stalled := stallAfter(t, a, step.command, step.nth)
				p := deploy("2", step.script, "--socket", socket)
				lab.Eventually(t, "the step", func() error {
					if stalled.Load() || step.printed != "" && strings.Contains(p.Output(), step.printed) {
						return nil
					}
					return errors.New(p.Output())
				})
				p.Signal(signal)
				if p.Wait(t).Code == 0 {
					t.Errorf("it exited 0: %s", p.Output())
				}
				lab.Eventually(t, "status to say "+want, func() error {
					if r := a.Readyd(t, "status", "web"); !strings.Contains(r.Stdout, want) || a.Statement(t, "web").Leaving {
						return errors.New(r.String())
					}
					return nil
				})

				hangUp()
				if err := os.Remove(extra); err != nil {
					t.Fatal(err)
				}
				deploy("3", "").Wait(t).Expect(t, 0)
				if s := a.Statement(t, "web"); s.Deployment != "3" || s.LastGood != "1" {
					t.Errorf("it is on %q, and the last good one is %q", s.Deployment, s.LastGood)
				}
			})
		}
	}
}

// connect opens an idle connection to port 8080.
func connect(t *testing.T, n *lab.Node) (hangUp func()) {
	n.Listen(t, ":8080")
	conn, err := n.Dial(t.Context(), "tcp", "127.0.0.1:8080")
	if err != nil {
		t.Fatal(err)
	}
	return func() { conn.Close() }
}

func TestTheCommandEndsWithDeploy(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	a := lab.Isolated(t).StartAgent(t, fmt.Sprintf(versionRole, dir))
	// The outer shell stays, since the lab would kill the whole group once its leader ends.
	cmd := a.Node.Command("sh", "-c", `readyd deploy web --deployment 1 -- sh -c "$0"; sleep 3600`,
		`trap 'echo got TERM; exit' TERM; kill -9 $(ps -o ppid= $PPID); while :; do sleep 0.1; done`)
	cmd.Env = a.Env(t)
	p := lab.Start(t, cmd)
	lab.Eventually(t, "the command to end", func() error {
		if !strings.Contains(p.Output(), "got TERM\n") {
			return errors.New(p.Output())
		}
		return nil
	})
}

func TestAMemberOfTheGroupDeploys(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	a := lab.Isolated(t).StartAgent(t, strings.Replace(fmt.Sprintf(versionRole, dir), `"1h"`, `"200ms"`, 1))
	defer connect(t, a.Node)()
	lab.WriteFile(t, dir+"/version", "1")
	a.Node.Run(t, "sh", "-c", `chgrp daemon "$0"; chmod 660 "$0"`, a.Socket).Expect(t, 0)
	asMember := lab.As("daemon", lab.Binary(t), "deploy", "web", "--socket", a.Socket, "--deployment", "1", "--", "id", "-un")
	a.Node.Run(t, asMember...).Expect(t, 0, "daemon\n", "going on after the linger of 200ms with 1 connection")
	a.Readyd(t, append([]string{"deploy", "web", "--deployment", "1", "--"}, asMember...)...).Expect(t, 1, "another deploy of web")
}
