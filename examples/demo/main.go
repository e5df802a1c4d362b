// Command demo shows readyd at work on a small web service, in a temporary folder.
//
//	go run ./examples/demo bin/readyd
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const configuration = `[role.web]
deadline = "3s"
settle = "2s"
grace = "1s"
trial = "2s"

[role.web.probe.daemon]
type = "process"
pidfile = "shop.pid"
interval = "500ms"

[role.web.probe.health]
type = "http"
url = "http://shop/healthz"
socket = "shop.sock"
json = { status = "ok", version = "${deployment}" }
interval = "500ms"

[role.web.probe.errors]
type = "metric"
phase = "trial"
url = "http://shop/metrics"
socket = "shop.sock"
select = 'requests_total{code=~"5.."}'
per = "requests_total"
max = "1%"
interval = "500ms"

[report.local]
type = "file"
dir = "roles"
`

// startScript is as honest as many an init script: it exits 0 whatever becomes of the daemon.
const startScript = `#!/bin/sh
test ! -e shop.pid || kill "$(cat shop.pid)" 2>/dev/null
./shop "$1" >/dev/null 2>&1 &
echo $! >shop.pid
`

func main() {
	if filepath.Base(os.Args[0]) == "shop" {
		shop(os.Args[1])
		return
	}
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH-TO-READYD")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

type demo struct {
	ctx context.Context
	dir string
	err error // the first; later steps are skipped
}

func run(readyd string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Second)
	defer cancel()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Caught, so that "make demo | head" fails a step and cleans up. It must not end the
	// demo by itself: a customer gets it too, on writing to a shop that was just stopped.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	dir, err := os.MkdirTemp("", "readyd-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	d := &demo{ctx: ctx, dir: dir}
	if err := d.prepare(readyd); err != nil {
		return err
	}
	agent := d.command("exec readyd serve --config web.toml --state-dir state --listen '' 2>agent.log")
	if err := agent.Start(); err != nil {
		return err
	}
	defer func() {
		d.stopShop()
		_ = agent.Process.Kill() // its state goes with the folder
		_ = agent.Wait()
	}()
	var shopping sync.WaitGroup
	defer shopping.Wait()
	defer cancel()
	shopping.Go(func() { customers(ctx, filepath.Join(dir, "shop.sock")) })
	d.tell()
	return d.err
}

func (d *demo) tell() {
	fmt.Print("readyd is running with this configuration:\n\n", configuration)
	d.quietly("until readyd identity --json >node.jwk && test -S readyd.sock; do sleep 0.05; done")

	d.heading("1. Release 1.0 has a bug: its start script exits 0, and the daemon dies a second later.")
	d.step("./start-shop 1.0", 0, "")
	d.step("readyd begin web --deployment 1.0", 0, "")
	d.step("readyd wait web --deployment 1.0", 1, "never_ready")

	d.heading("2. Release 1.1 works. It is ready once it has served customers for a trial of 2 s.")
	d.step("./start-shop 1.1", 0, "")
	d.step("readyd begin web --deployment 1.1", 0, "")
	d.step("readyd wait web --deployment 1.1", 0, "ready")

	d.heading("3. The verdict is also in a signed file, which nobody can alter.")
	d.quietly("until grep -q '\"state\": *\"ready\"' roles/web.json; do sleep 0.05; done")
	d.step("readyd verify roles/web.json --trust node.jwk --deployment 1.1", 0, "ready")
	d.step("sed 's/\"1.1\"/\"1.2\"/' roles/web.json | readyd verify - --trust node.jwk", 5, "")

	d.heading("4. Release 1.2 starts well and says that it is healthy, but fails 30% of its customers.")
	d.step("readyd prepare web", 0, "")
	d.step("./start-shop 1.2", 0, "")
	d.step("readyd begin web --deployment 1.2", 0, "")
	d.step("readyd wait web --deployment 1.2", 1, "over max = 0.01")

	d.heading("5. readyd knows what to go back to.")
	d.step("readyd deployments web --last-good", 0, "1.1")
	d.step("./start-shop 1.1", 0, "")
	d.step("readyd begin web --deployment 1.1", 0, "")
	d.step("readyd wait web --deployment 1.1", 0, "ready")

	d.heading("6. Later the daemon is killed.")
	d.step("kill -9 $(cat shop.pid)", 0, "")
	d.quietly("until readyd status web; [ $? = 1 ]; do sleep 0.1; done")
	d.step("readyd status", 1, "regressed")
	d.step("readyd history web", 0, "")
}

func (d *demo) prepare(readyd string) error {
	self, err := os.Executable()
	readyd, absErr := filepath.Abs(readyd)
	_, statErr := os.Stat(readyd)
	return errors.Join(err, absErr, statErr,
		os.Symlink(self, filepath.Join(d.dir, "shop")),
		os.Symlink(readyd, filepath.Join(d.dir, "readyd")),
		os.WriteFile(filepath.Join(d.dir, "web.toml"), []byte(configuration), 0o600),
		os.WriteFile(filepath.Join(d.dir, "start-shop"), []byte(startScript), 0o700))
}

func (d *demo) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(d.ctx, "/bin/sh", "-c", line)
	cmd.Dir, cmd.WaitDelay = d.dir, time.Second
	cmd.Env = append(os.Environ(), "PATH="+d.dir+":"+os.Getenv("PATH"), "READYD_SOCKET="+filepath.Join(d.dir, "readyd.sock"))
	return cmd
}

func (d *demo) heading(s string) {
	if d.err == nil {
		fmt.Printf("\n== %s\n", s)
	}
}

// step shows a command, runs it, and checks its exit code and output.
func (d *demo) step(line string, code int, text string) {
	if d.err != nil {
		return
	}
	fmt.Printf("\n$ %s\n", line)
	var output bytes.Buffer
	cmd := d.command(line)
	cmd.Stdout = io.MultiWriter(os.Stdout, &output)
	cmd.Stderr = cmd.Stdout
	_ = cmd.Run() // the exit code tells
	fmt.Printf("[exit %d]\n", cmd.ProcessState.ExitCode())
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(output.String(), text) {
		d.err = fmt.Errorf("expected exit %d and %q from: %s", code, text, line)
	}
}

func (d *demo) quietly(line string) {
	if d.err == nil && d.command(line).Run() != nil {
		log, _ := os.ReadFile(filepath.Join(d.dir, "agent.log"))
		d.err = fmt.Errorf("gave up on: %s\n%s", line, log)
	}
}

// stopShop ends a shop that an interrupted demo left running.
func (d *demo) stopShop() {
	data, _ := os.ReadFile(filepath.Join(d.dir, "shop.pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	if cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); bytes.HasPrefix(cmdline, []byte("./shop\x00")) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}
