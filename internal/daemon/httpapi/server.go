package httpapi

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/daemon/engine"
	"github.com/readyd/readyd/internal/judge/protocol"
)

const (
	headerTimeout = 10 * time.Second
	writeTimeout  = 30 * time.Second
	idleTimeout   = time.Minute
)

// Server is the TCP listener and the control socket. Both are bound at once, so
// that a clash shows before the agent starts, and answer once Serve is called.
type Server struct {
	log     *zap.Logger
	socket  net.Listener
	public  *http.Server
	control *http.Server
	access  atomic.Pointer[access]
	open    atomic.Int64 // connections to the TCP listener
	running sync.WaitGroup

	mu       sync.Mutex
	serving  bool
	address  string
	listener net.Listener // nil if address is ""
}

// access is what a reload may change without binding anew.
type access struct {
	tls   *config.TLS
	token config.Secret
}

// accessAtAccept is the key under which a connection's context holds its *access.
type accessAtAccept struct{}

// New binds the control socket. The caller must call Close.
func New(socket string, log *zap.Logger) (*Server, error) {
	l, err := listenControl(socket)
	if err != nil {
		return nil, err
	}
	s := &Server{log: log, socket: l}
	// What clients get wrong is not the agent's trouble.
	quiet, _ := zap.NewStdLogAt(log, zap.DebugLevel)
	s.public = &http.Server{
		ReadHeaderTimeout: headerTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: 8 << 10, ErrorLog: quiet,
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			return context.WithValue(ctx, accessAtAccept{}, s.access.Load())
		},
	}
	s.control = &http.Server{ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, ErrorLog: quiet}
	return s, nil
}

// CheckTLS reads the files without which there can be no listener.
func CheckTLS(c config.Agent) error {
	if c.TLS != nil && c.Listen != "" {
		if _, err := c.TLS.Server(); err != nil {
			return fmt.Errorf("agent.tls: %w", err)
		}
	}
	return nil
}

// Configure puts the listener's settings into force, or leaves the old ones. It reads no files.
func (s *Server) Configure(c config.Agent) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.address; c.Listen != old {
		// The old port goes first, since the new address may overlap it.
		if err := s.bind(c.Listen); err != nil {
			if again := s.bind(old); again != nil {
				s.log.Error("cannot listen on the old address again", zap.Error(again))
			}
			s.accept()
			return err
		}
		defer s.accept()
	}
	s.access.Store(&access{c.TLS, c.Token})
	return nil
}

func (s *Server) bind(address string) error {
	if s.listener != nil {
		s.listener.Close()
	}
	s.address, s.listener = "", nil
	if address == "" {
		return nil
	}
	// Time-outs end dead connections, so keep-alive probes are not needed.
	l, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", address)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w; change agent.listen or --listen", address, err)
	}
	s.address, s.listener = address, l
	return nil
}

// Address returns where the TCP listener is, or "".
func (s *Server) Address() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil {
		return ""
	}
	return s.listener.Addr().String()
}

// LogHealth says how many lines the log has dropped, and whether its reader has stopped reading.
type LogHealth interface {
	Health() (dropped uint64, stalled bool)
}

// Serve starts to answer for e, and returns.
func (s *Server) Serve(e *engine.Engine, log LogHealth, version, configPath string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	public := api{engine: e, log: log, version: version}
	local := api{engine: e, log: log, version: version, configPath: configPath, local: true}
	s.public.Handler = s.guard(public.exactly(public.readRoutes()))
	s.control.Handler = local.exactly(local.controlRoutes())
	s.serving = true
	s.accept()
	s.running.Go(func() { _ = s.control.Serve(limit(s.socket, new(atomic.Int64), maxConnections, nil)) })
}

// accept serves the current listener until it is closed.
func (s *Server) accept() {
	if l := s.listener; l != nil && s.serving {
		s.running.Go(func() { _ = s.public.Serve(limit(l, &s.open, PublicLimit(), s.secure)) })
	}
}

// secure wraps a connection in TLS, if that is configured.
func (s *Server) secure(c net.Conn) net.Conn {
	settings := s.access.Load().tls
	if settings == nil {
		return c
	}
	return tls.Server(c, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		conf, err := settings.Server()
		if err != nil {
			s.log.Error("cannot use agent.tls", zap.Error(err))
		}
		return conf, err
	}})
}

// guard admits only readers with the token, if there is one. /healthz says nothing of the roles, and is open.
func (s *Server) guard(next http.Handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		access := s.access.Load()
		if r.ContentLength != 0 {
			// No route reads a body, and net/http would wait for it without end.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(headerTimeout))
		}
		if r.Context().Value(accessAtAccept{}) != access {
			// A reload may have moved the listener, or dropped this reader's CA.
			w.Header().Set("Connection", "close")
		}
		if access.tls != nil && r.TLS == nil {
			w.Header().Set("Connection", "close")
			return protocol.Refuse(http.StatusBadRequest, "this listener now needs TLS")
		}
		if access.token.IsSet() && r.URL.Path != "/healthz" {
			want, err := access.token.Value()
			if err != nil {
				return protocol.Refuse(http.StatusInternalServerError, "the agent cannot read its token")
			}
			scheme, got, _ := strings.Cut(r.Header.Get("Authorization"), " ")
			a, b := sha256.Sum256([]byte(got)), sha256.Sum256([]byte(want))
			if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(a[:], b[:]) != 1 {
				w.Header().Set("WWW-Authenticate", "Bearer")
				return protocol.Refuse(http.StatusUnauthorized, "this agent needs its token, as Authorization: Bearer TOKEN")
			}
		}
		next.ServeHTTP(w, r)
		return nil
	}
}

// Close gives open requests a moment to finish, and closes everything.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	for _, server := range []*http.Server{s.public, s.control} {
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	}
	s.mu.Lock()
	_ = s.bind("") // only closes
	s.mu.Unlock()
	s.socket.Close()
	s.running.Wait()
}
