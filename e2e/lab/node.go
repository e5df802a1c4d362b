//go:build e2e || bench || soak

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Node is a place to run commands and to dial from: a network namespace, or the
// machine itself. Files and process ids are shared by all nodes.
type Node struct {
	// IP is the node's address on its Network, and otherwise 127.0.0.1.
	IP string

	namespace *os.File // nil for the machine itself
	mounts    string   // the path of its mount namespace; "" for the machine's
	hostname  string   // likewise, of the namespace with its host name
}

// Host returns the machine itself. It needs no root.
func Host() *Node { return &Node{IP: "127.0.0.1"} }

// killInhabitants ends every process in the namespace on descriptor 3, except
// the test process $1, one of whose threads may be visiting.
const killInhabitants = `
for _ in $(seq 100); do
	found=
	for p in /proc/[0-9]*; do
		if [ "$p/ns/net" -ef /proc/self/fd/3 ] && [ "$p" != "/proc/$1" ]; then
			kill -s KILL "${p#/proc/}"
			found=1
		fi
	done
	[ "$found" ] || break
	sleep 0.05
done`

// Isolated returns a new namespace with a loopback and no route out. It has no
// name, so the kernel removes it once its processes have been killed.
func Isolated(t testing.TB) *Node {
	t.Helper()
	n := &Node{IP: "127.0.0.1"}
	err := onOwnThread(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			n.namespace, err = os.Open(threadNamespace)
		}
		return err
	})
	if err != nil {
		t.Fatalf("cannot make a network namespace, which needs root: %v", err)
	}
	empty, err := guard(killInhabitants, n.namespace, strconv.Itoa(os.Getpid()))
	must(t, err)
	t.Cleanup(func() {
		empty()
		n.namespace.Close()
	})
	n.Run(t, "ip", "link", "set", "lo", "up").Expect(t, 0)
	return n
}

const threadNamespace = "/proc/thread-self/ns/net"

// onOwnThread lets f change its thread's network namespace, and changes it back.
func onOwnThread(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(threadNamespace)
	if err != nil {
		return err
	}
	defer home.Close()
	err = f()
	// Without the right to change namespaces, f has not left either.
	if back := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); back != nil && !errors.Is(back, unix.EPERM) {
		panic(back)
	}
	return err
}

// within calls f in the node's namespace. Sockets that f opens stay there.
func (n *Node) within(f func() error) error {
	if n.namespace == nil {
		return f()
	}
	return onOwnThread(func() error {
		if err := unix.Setns(int(n.namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}

func (n *Node) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.namespace.Fd()) }

// Command returns a command that runs on the node. Set its Env, Dir or Stdin,
// then pass it to [Run] or [Start].
func (n *Node) Command(args ...string) *exec.Cmd {
	if n.mounts != "" {
		args = append([]string{"nsenter", "--mount=" + n.mounts, "--wd=.", "--"}, args...)
	}
	if n.hostname != "" {
		args = append([]string{"nsenter", "--uts=" + n.hostname, "--"}, args...)
	}
	if n.namespace != nil {
		args = append([]string{"nsenter", "--net=" + n.path(), "--"}, args...)
	}
	return exec.Command(args[0], args[1:]...)
}

// Run runs a command on the node, to its end.
func (n *Node) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, n.Command(args...))
}

// Start starts a command on the node, and kills it when the test ends.
func (n *Node) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	return Start(t, n.Command(args...))
}

// Address returns the node's IP with a port.
func (n *Node) Address(port int) string { return net.JoinHostPort(n.IP, strconv.Itoa(port)) }

// Dial connects from the node. The address must be numeric, since names are
// resolved on other threads, outside the namespace.
func (n *Node) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = n.within(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Listen opens a TCP listener on the node, until the test ends.
func (n *Node) Listen(t testing.TB, address string) (l net.Listener) {
	t.Helper()
	must(t, n.within(func() (err error) {
		l, err = net.Listen("tcp", address)
		return err
	}))
	t.Cleanup(func() { l.Close() })
	return l
}

// HTTPClient returns a client that connects from the node, anew for each request.
func (n *Node) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: n.Dial, DisableKeepAlives: true}, Timeout: Patience}
}

// Get fetches a URL from the node, for polling: any status but 200 is an error,
// and so is an answer that takes more than a few seconds.
func (n *Node) Get(url string) (string, error) {
	client := n.HTTPClient()
	client.Timeout = 5 * time.Second
	return get(client, url)
}

func get(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}
