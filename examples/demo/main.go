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
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const timeLimit = 3 * time.Minute

// install is as honest as many a deploy script: it exits 0 once the shop has started.
const install = `#!/bin/sh
if test -e shop.pid; then
	kill "$(cat shop.pid)"
	while test -e "/proc/$(cat shop.pid)/exe"; do sleep 0.05; done
fi
./demo-shop "$1" "$SHOP_ADDRESS" >>shop.log 2>&1 </dev/null &
echo $! >shop.pid
`

func main() {
	if filepath.Base(os.Args[0]) == shopName {
		shop(os.Args[1], os.Args[2])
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
	ctx     context.Context
	dir     string
	address string // the shop's
	err     error  // the first; later steps are skipped
}

func run(readyd string) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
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
	address, err := freeAddress()
	if err != nil {
		return err
	}
	d := &demo{ctx: ctx, dir: dir, address: address}
	if err := d.prepare(readyd); err != nil {
		return err
	}
	agent := d.command("exec readyd serve --config etc --state-dir state --listen '' 2>agent.log")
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
	shopping.Go(func() { customers(ctx, address) })
	d.tell()
	if d.err != nil {
		log, _ := d.command("grep -v request shop.log").Output()
		return fmt.Errorf("%w\nThe shop logged:\n%s", d.err, log)
	}
	return nil
}

func (d *demo) tell() {
	d.heading("1. A shop is running, and has customers. readyd has no configuration.")
	d.step("./install 1.0", 0)
	d.quietly("until test -S readyd.sock && test $(wc -l <shop.log) -gt 100; do sleep 0.1; done")
	d.step("tail -n 2 shop.log", 0)

	d.heading("2. Release 1.1 is sound. The trial is cut from a minute to 5 s, to keep this short.")
	d.step("readyd deploy demo-shop --deployment 1.1 --trial 5s -- ./install 1.1", 0, "has no role yet: wrote", "is ready")

	d.heading("3. Release 1.2 starts well and serves its front page, but every order fails.")
	d.step("readyd deploy demo-shop --deployment 1.2 --trial 5s --rollback -- ./install 1.2", 1, "/order", "back on 1.1 and ready")

	d.heading("4. The shop is back on 1.1, and readyd remembers why.")
	d.step("readyd deployments demo-shop", 0, "ready (current)")
}

// freeAddress returns an address on loopback on which nothing listens.
func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

func (d *demo) prepare(readyd string) error {
	// A copy, since readyd knows a program by the file that it runs.
	self, err := os.ReadFile("/proc/self/exe")
	readyd, absErr := filepath.Abs(readyd)
	_, statErr := os.Stat(readyd)
	return errors.Join(err, absErr, statErr,
		os.WriteFile(filepath.Join(d.dir, shopName), self, 0o700),
		os.Symlink(readyd, filepath.Join(d.dir, "readyd")),
		os.MkdirAll(filepath.Join(d.dir, "etc/conf.d"), 0o700),
		os.WriteFile(filepath.Join(d.dir, "install"), []byte(install), 0o700))
}

func (d *demo) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(d.ctx, "/bin/sh", "-c", line)
	cmd.Dir, cmd.WaitDelay = d.dir, time.Second
	cmd.Env = append(os.Environ(), "PATH="+d.dir+":"+os.Getenv("PATH"), "READYD_SOCKET="+filepath.Join(d.dir, "readyd.sock"), "SHOP_ADDRESS="+d.address)
	return cmd
}

func (d *demo) heading(s string) {
	if d.err == nil {
		fmt.Printf("\n== %s\n", s)
	}
}

// step shows a command, runs it, and checks its exit code and output.
func (d *demo) step(line string, code int, texts ...string) {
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
	missing := func(text string) bool { return !strings.Contains(output.String(), text) }
	if cmd.ProcessState.ExitCode() != code || slices.ContainsFunc(texts, missing) {
		d.err = fmt.Errorf("expected exit %d and %q from: %s", code, texts, line)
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
	if cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); bytes.HasPrefix(cmdline, []byte("./"+shopName+"\x00")) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}
