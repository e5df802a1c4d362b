//go:build e2e || bench || soak

package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// An emulated processor on a busy host is slow, so these only catch a hang.
const (
	guestBootTimeout    = 10 * time.Minute
	guestCommandTimeout = 10 * time.Minute
)

// QuickSystemctl enables and disables a guest's units without the several
// daemon-reloads that keep Debian's init scripts in step.
const QuickSystemctl = "SYSTEMCTL_SKIP_SYSV=1 systemctl"

// A Guest is a Debian machine under QEMU, with its own kernel and a real systemd.
// Whatever could harm the host runs here: systemd, corosync, pacemaker, reboots.
//
// It has nginx, redis-server, postgresql, haproxy, corosync and pacemaker, all
// disabled, and the other programs in guestPackages. It has no route out. Changes last
// across Reboot, and vanish with the test. Scripts may run in parallel, but not
// during Reboot.
type Guest struct {
	machine *guestMachine
	login   *ssh.ClientConfig
	client  *ssh.Client
}

// StartGuest returns a guest in which systemd has started everything, and stops it when the test ends.
// It resumes a saved one, so all guests begin with the same machine id and boot id.
func StartGuest(t testing.TB) *Guest {
	t.Helper()
	image, err := cachedGuestImage(t.Logf)
	must(t, err)
	return resumeGuest(t, image, cachedGuestSnapshot(t, image))
}

// launchGuest runs QEMU as startGuestMachine does, and waits for systemd to have started everything.
func launchGuest(t testing.TB, image guestImage, folder string, options ...string) *Guest {
	t.Helper()
	login, err := image.login()
	must(t, err)
	g := &Guest{login: login}
	t.Cleanup(g.disconnect)
	// Another process may take the free port before QEMU binds it.
	for range 5 {
		g.machine = startGuestMachine(t, image, folder, options...)
		err = g.awaitBoot("")
		if !errors.Is(err, errGuestPortTaken) {
			break
		}
	}
	must(t, err)
	return g
}

// Run runs a bash script as root, under set -e and pipefail, and returns its
// trimmed standard output. A script that fails, fails the test.
func (g *Guest) Run(t testing.TB, script string) string {
	t.Helper()
	r := g.Try(t, script)
	if r.Code != 0 {
		t.Fatalf("in the guest: %s\n%s", script, r)
	}
	return strings.TrimSpace(r.Stdout)
}

// Try is Run for a script that may fail.
func (g *Guest) Try(t testing.TB, script string) Result {
	t.Helper()
	r, err := g.exec(script, nil)
	if err != nil {
		t.Fatalf("in the guest: %s\n%v\n%s%s", script, err, r.Stdout, r.Stderr)
	}
	return r
}

// Until repeats a script until it succeeds, and returns its trimmed standard output.
func (g *Guest) Until(t testing.TB, script string) string {
	t.Helper()
	var r Result
	Eventually(t, "the guest to pass: "+script, func() error {
		r = g.Try(t, script)
		if r.Code != 0 {
			time.Sleep(time.Second) // or the polls take the processor from what they wait for
			return errors.New(r.String())
		}
		return nil
	})
	return strings.TrimSpace(r.Stdout)
}

// Put copies a file of the host into the guest, with its mode, and makes the folders above it.
func (g *Guest) Put(t testing.TB, hostPath, guestPath string) {
	t.Helper()
	f, err := os.Open(hostPath)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		t.Fatal(err)
	}
	g.write(t, guestPath, f, info.Mode())
}

// Write makes a file in the guest, and the folders above it.
func (g *Guest) Write(t testing.TB, guestPath, content string, mode fs.FileMode) {
	t.Helper()
	g.write(t, guestPath, strings.NewReader(content), mode)
}

func (g *Guest) write(t testing.TB, guestPath string, content io.Reader, mode fs.FileMode) {
	t.Helper()
	script := fmt.Sprintf("mkdir -p %s; install -m %o /dev/stdin %s",
		guestQuote(path.Dir(guestPath)), mode.Perm(), guestQuote(guestPath))
	if r, err := g.exec(script, content); err != nil || r.Code != 0 {
		t.Fatalf("writing %s in the guest: %v, %s", guestPath, err, r)
	}
}

// DialContext connects to an address as the guest sees it. It suits http.Transport.
func (g *Guest) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return g.client.DialContext(ctx, network, address)
}

// Reboot restarts the guest cleanly, and waits as StartGuest does.
func (g *Guest) Reboot(t testing.TB) {
	t.Helper()
	g.RebootBy(t, "systemctl reboot")
}

// RebootBy runs a script that makes the guest reboot sooner or later, and waits as StartGuest does.
func (g *Guest) RebootBy(t testing.TB, script string) {
	t.Helper()
	before := g.Run(t, guestBootID)
	// The connection may drop before the exit code arrives.
	if r, err := g.exec(script, nil); err == nil && r.Code > 0 && r.Code < 128 {
		t.Fatalf("rebooting the guest: %s", r)
	}
	if err := g.awaitBoot(before); err != nil {
		t.Fatal(err)
	}
}

const guestBootID = "cat /proc/sys/kernel/random/boot_id"

// awaitBoot connects to a boot other than previous, and waits for systemd to finish starting it.
func (g *Guest) awaitBoot(previous string) error {
	deadline := time.Now().Add(guestBootTimeout)
	for {
		err := g.connect(previous)
		if err == nil {
			// A unit that failed is for the test to judge, so the exit code is not.
			_, err = g.exec("systemctl is-system-running --wait", nil)
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the guest did not boot in %v: %w\n%s", guestBootTimeout, err, g.machine.console())
		}
		if !g.machine.Running() {
			return g.machine.failure()
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func (g *Guest) connect(previousBoot string) error {
	g.disconnect()
	conn, err := net.Dial("tcp", g.machine.address)
	if err != nil {
		return err
	}
	// QEMU accepts before the guest listens, and then backs off: give up early
	// on silence, but let a handshake that has begun take its time.
	_ = conn.SetDeadline(time.Now().Add(3 * time.Second))
	c, channels, requests, err := ssh.NewClientConn(&guestConn{Conn: conn}, g.machine.address, g.login)
	if err != nil {
		return err
	}
	g.client = ssh.NewClient(c, channels, requests)
	r, err := g.exec(guestBootID, nil)
	if err != nil {
		return err
	}
	if r.Code != 0 || strings.TrimSpace(r.Stdout) == previousBoot {
		return errors.New("the previous boot is still running")
	}
	return conn.SetDeadline(time.Time{})
}

// guestConn extends its deadline once the server has spoken.
type guestConn struct {
	net.Conn
	heard sync.Once
}

func (c *guestConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Do(func() { _ = c.SetDeadline(time.Now().Add(time.Minute)) })
	}
	return n, err
}

func (g *Guest) exec(script string, stdin io.Reader) (Result, error) {
	// Closing the whole connection is the one thing that ends every wait on a hung guest.
	client := g.client
	timeout := time.AfterFunc(guestCommandTimeout, func() { client.Close() })
	defer timeout.Stop()

	session, err := client.NewSession()
	if err != nil {
		return Result{}, err
	}
	defer session.Close()
	var stdout, stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = stdin, &stdout, &stderr
	err = session.Run("set -e -o pipefail\n" + script)
	r := Result{Stdout: stdout.String(), Stderr: stderr.String()}
	if !timeout.Stop() {
		return r, fmt.Errorf("no end after %v", guestCommandTimeout)
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		r.Code, err = exit.ExitStatus(), nil
	}
	return r, err
}

func (g *Guest) disconnect() {
	if g.client != nil {
		g.client.Close()
	}
}

func guestQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
