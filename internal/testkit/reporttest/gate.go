package reporttest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// Health is how a receiver behaves.
type Health int32

// The ways in which a receiver can be.
const (
	Up Health = iota
	Down
	Hung
)

// Gate is an HTTP server in front of a receiver, which a test can make sick.
type Gate struct {
	*httptest.Server
	health atomic.Int32
	hung   atomic.Int32
}

// NewGate serves next on the loopback.
func NewGate(t testing.TB, next http.Handler) *Gate {
	g := &Gate{}
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch Health(g.health.Load()) {
		case Up:
			next.ServeHTTP(w, r)
		case Down:
			// Error pages repeat requests, and may hold secrets of their own.
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprintf(w, `{"message":%q}`, fmt.Sprint(Secret, r.URL, r.Header))
		case Hung:
			g.hung.Add(1)
			<-r.Context().Done()
		}
	}))
	t.Cleanup(func() {
		g.CloseClientConnections()
		g.Close()
	})
	return g
}

// Set changes how the receiver treats new requests.
func (g *Gate) Set(h Health) { g.health.Store(int32(h)) }

// Holding reports whether a request has been left hanging.
func (g *Gate) Holding() bool { return g.hung.Load() > 0 }
