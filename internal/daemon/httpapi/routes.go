// Package httpapi serves the agent over HTTP: read-only on TCP, and with
// commands on the control socket.
package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"runtime"
	"strconv"
	"time"

	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/daemon/engine"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
)

// api is the routes of one listener.
type api struct {
	engine  *engine.Engine
	log     LogHealth
	version string
	// configPath is the absolute path of the file or folder that the agent reads.
	configPath string
	local      bool // on the control socket
}

// handler is a route that leaves its errors to be written for it.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		writeError(w, err)
	}
}

func (a api) readRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/roles/{role}", a.role(func(d *engine.Document) bool { return d.Ready }))
	mux.Handle("GET /v1/serving/{role}", handler(a.serving))
	mux.Handle("GET /v1/roles", handler(a.roles))
	mux.Handle("GET /v1/identity", handler(a.identity))
	mux.Handle("GET /metrics", handler(a.metrics))
	mux.Handle("GET /healthz", handler(a.health))
	mux.Handle("/", handler(a.noRoute))
	return mux
}

// exactly refuses a path such as //v1/roles/web, which mux would redirect:
// curl -f and load balancers take a redirect for success.
func (a api) exactly(mux *http.ServeMux) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.URL.Path != path.Clean(r.URL.Path) {
			return a.noRoute(w, r)
		}
		mux.ServeHTTP(w, r)
		return nil
	}
}

func (a api) noRoute(w http.ResponseWriter, r *http.Request) error {
	if !a.local && r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return protocol.Refuse(http.StatusMethodNotAllowed, "this listener is read-only; changes go through the control socket")
	}
	return protocol.Refuse(http.StatusNotFound, "no such route; there are /v1/roles, /v1/roles/ROLE, /v1/serving/ROLE, /v1/identity, /metrics and /healthz")
}

// role answers with a role's statement, and 200 only if that is good enough.
func (a api) role(good func(*engine.Document) bool) handler {
	return func(w http.ResponseWriter, r *http.Request) error { return a.writeRole(w, r, good) }
}

func (a api) serving(w http.ResponseWriter, r *http.Request) error {
	if !a.local {
		a.engine.Statements.NoteBalancer(r.PathValue("role"))
	}
	return a.writeRole(w, r, func(d *engine.Document) bool { return d.Serving })
}

func (a api) writeRole(w http.ResponseWriter, r *http.Request, good func(*engine.Document) bool) error {
	q, err := a.parseQuery(r.URL.RawQuery, "deployment", "nonce", "after", "wait")
	if err != nil {
		return err
	}
	name := r.PathValue("role")
	if q.wait > 0 {
		ctx, cancel := context.WithTimeout(r.Context(), q.wait)
		defer cancel()
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(q.wait + writeTimeout))
		a.engine.Statements.Await(ctx, name, q.after)
	}
	doc, err := a.document(r.Context(), name, q.reader)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if !good(doc) || q.deployment != "" && q.deployment != doc.Deployment {
		status = http.StatusServiceUnavailable
	}
	writeBody(w, status, doc.JSON)
	// Let the other requests that have come get this far, so that the answers go out
	// together. With many readers at once, that takes about a twelfth off the cost of each.
	runtime.Gosched()
	return nil
}

func (a api) document(ctx context.Context, name string, reader roles.Reader) (*engine.Document, error) {
	if a.local {
		a.engine.Records.AwaitStored(ctx)
	}
	return a.engine.Statements.Document(name, reader)
}

func (a api) roles(w http.ResponseWriter, r *http.Request) error {
	q, err := a.parseQuery(r.URL.RawQuery, "nonce")
	if err != nil {
		return err
	}
	if a.local {
		a.engine.Records.AwaitStored(r.Context())
	}
	var docs [][]byte
	for _, name := range a.engine.Statements.Roles() {
		doc, err := a.engine.Statements.Document(name, q.reader)
		if _, removed := errors.AsType[*roles.Refusal](err); removed {
			continue
		} else if err != nil {
			return err
		}
		docs = append(docs, doc.JSON)
	}
	writeBody(w, http.StatusOK, append(append([]byte("["), bytes.Join(docs, []byte(","))...), ']'))
	return nil
}

func (a api) identity(w http.ResponseWriter, _ *http.Request) error {
	writeBody(w, http.StatusOK, a.engine.Statements.JWK())
	return nil
}

func (a api) health(w http.ResponseWriter, r *http.Request) error {
	switch err := a.engine.Records.Trouble(r.Context()); {
	case err != nil && a.local:
		return protocol.Refuse(http.StatusServiceUnavailable, "the agent cannot store its state: %v", err)
	case errors.Is(err, stall.ErrNoAnswer):
		return protocol.Refuse(http.StatusServiceUnavailable, "the agent cannot store its state: its folder does not answer")
	case err != nil:
		return protocol.Refuse(http.StatusServiceUnavailable, "the agent cannot store its state")
	}
	writeBody(w, http.StatusOK, []byte(`{"status":"ok"}`))
	return nil
}

// All answers share these, and net/http only copies them.
var (
	typeJSON = []string{"application/json"}
	noStore  = []string{"no-store"}
	newline  = []byte("\n")
)

func writeBody(w http.ResponseWriter, status int, body []byte) {
	h := w.Header()
	h["Content-Type"], h["Cache-Control"] = typeJSON, noStore
	h["Content-Length"] = []string{strconv.Itoa(len(body) + 1)}
	w.WriteHeader(status)
	// A client that has gone needs no answer.
	_, _ = w.Write(body)
	_, _ = w.Write(newline)
}

func writeJSON(w http.ResponseWriter, status int, v any) error {
	body, err := json.Marshal(v)
	if err == nil {
		writeBody(w, status, body)
	}
	return err
}

func writeError(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*protocol.Refusal](err)
	if !ok {
		refusal = &protocol.Refusal{Status: http.StatusInternalServerError, Message: err.Error()}
	}
	if refused, ok := errors.AsType[*roles.Refusal](err); ok {
		refusal.Status = statusOf(refused.Why)
	}
	_ = writeJSON(w, refusal.Status, refusal) // a string always marshals
}

func statusOf(why roles.Why) int {
	return [...]int{
		roles.Invalid: http.StatusBadRequest, roles.NotFound: http.StatusNotFound, roles.OtherDeployment: http.StatusConflict,
		roles.Busy: http.StatusLocked, roles.Stopping: http.StatusServiceUnavailable, roles.Unstorable: http.StatusInsufficientStorage,
		roles.Slow: http.StatusServiceUnavailable,
	}[why]
}
