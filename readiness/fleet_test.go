package readiness_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// fleet is a network of stand-in nodes in memory, for use within a synctest
// bubble. Its nodes are called n1, n2 and so on, and start pending on web v1.
type fleet struct {
	t      *testing.T
	nodes  []*standin.Node
	client *readiness.Client
	goal   readiness.Goal

	mu             sync.Mutex
	servers        map[string]*pipeServer
	open, mostOpen int
}

func inFleet(t *testing.T, size int, test func(*testing.T, *fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, servers: map[string]*pipeServer{}, goal: readiness.Goal{Roles: []string{"web"}, Deployment: "v1"}}
		keys := t.TempDir()
		for i := range size {
			n := standin.NewNode(nil)
			n.Set("web", "v1", readiness.Pending)
			f.nodes = append(f.nodes, n)
			f.goal.Nodes = append(f.goal.Nodes, fmt.Sprint("n", i+1))
			f.serve(f.goal.Nodes[i], n)
			saveAs(t, keys, f.goal.Nodes[i]+".jwk", n.Identity.JWK())
		}
		f.client = &readiness.Client{Verifier: trusting(t, keys), Dial: f.dial}
		test(t, f)
	})
}

func saveAs(t testing.TB, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func trusting(t testing.TB, paths ...string) *readiness.Verifier {
	t.Helper()
	v, err := readiness.NewVerifier(paths...)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// serve puts h at an address, and cuts off whatever was there. Nil leaves nothing.
func (f *fleet) serve(name string, h http.Handler) {
	f.mu.Lock()
	old := f.servers[name]
	delete(f.servers, name)
	if h != nil {
		s := &pipeServer{Server: http.Server{Handler: h}, arrivals: make(chan net.Conn), closed: make(chan struct{})}
		f.servers[name] = s
		go func() { _ = s.Serve(pipeListener{s}) }()
		f.t.Cleanup(func() { s.Close() })
	}
	f.mu.Unlock()
	if old != nil {
		old.Close()
	}
}

// serveUnderAnyName is for what must not count even where names are not matched.
func (f *fleet) serveUnderAnyName(name string, h http.Handler) {
	f.client.IgnoreNames = true
	f.serve(name, h)
}

func (f *fleet) dial(ctx context.Context, _, address string) (net.Conn, error) {
	time.Sleep(100 * time.Microsecond) // nothing happens at the very instant of the call
	f.mu.Lock()
	s := f.servers[strings.TrimSuffix(address, ":7323")]
	f.mu.Unlock()
	if s == nil {
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	select {
	case s.arrivals <- far:
		f.count(1)
		return &countedConn{near, sync.OnceFunc(func() { f.count(-1) })}, nil
	case <-s.closed:
		return nil, syscall.ECONNREFUSED
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *fleet) count(change int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open += change
	f.mostOpen = max(f.mostOpen, f.open)
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c *countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

type pipeServer struct {
	http.Server
	arrivals chan net.Conn
	closed   chan struct{}
}

type pipeListener struct{ *pipeServer }

func (l pipeListener) Addr() net.Addr { return &net.UnixAddr{} }
func (l pipeListener) Close() error   { close(l.closed); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// set gives web v1 a state on the numbered nodes, or on all.
func (f *fleet) set(state readiness.State, numbers ...int) {
	for _, i := range numbers {
		f.nodes[i-1].Set("web", "v1", state)
	}
	if len(numbers) == 0 {
		for _, n := range f.nodes {
			n.Set("web", "v1", state)
		}
	}
}

func (f *fleet) freeze(number int) {
	f.nodes[number-1].Configure(func(s *standin.Settings) { s.Frozen = true })
}

func (f *fleet) at(d time.Duration, do func()) {
	timer := time.AfterFunc(d, do)
	f.t.Cleanup(func() { timer.Stop() })
}

const timeout = 12 * time.Second

// wait runs a wait, which must end with an error of the given kind that holds
// words, no sooner than after and within half a second of that.
func (f *fleet) wait(kind error, after time.Duration, words string) []readiness.Tally {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), timeout)
	defer cancel()
	start := time.Now()
	tallies, err := f.client.Wait(ctx, f.goal)
	took := time.Since(start)
	expect(f.t, err, kind, words)
	if took < after || took > after+time.Second/2 {
		f.t.Errorf("ended after %s, want %s", took, after)
	}
	if f.open != 0 {
		f.t.Errorf("%d connections are left open", f.open)
	}
	return tallies
}

func expect(t testing.TB, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want %v with %q", err, kind, words)
	}
}
