package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/daemon/engine"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/stored"
)

func (a api) controlRoutes() *http.ServeMux {
	mux, commands := a.readRoutes(), a.engine.Commands
	mux.Handle("POST /v1/roles/{role}/prepare", command(a, commands.Prepare))
	mux.Handle("POST /v1/roles/{role}/begin", command(a, commands.Begin))
	mux.Handle("POST /v1/roles/{role}/mark", command(a, commands.Mark))
	mux.Handle("POST /v1/roles/{role}/hold", command(a, commands.Hold))
	mux.Handle("POST /v1/roles/{role}/release", command(a, commands.Release))
	mux.Handle("POST /v1/roles/{role}/drain", handler(a.drain))
	mux.Handle("POST /v1/roles/{role}/round", handler(a.round))
	mux.Handle("POST /v1/roles/{role}/look", handler(a.look))
	mux.Handle("GET /v1/roles/{role}/timings", answer(func(r *http.Request) (any, error) { return commands.RoleTimings(r.PathValue("role")) }))
	mux.Handle("GET /v1/roles/{role}/deployments", answer(func(r *http.Request) (any, error) {
		return a.engine.Records.Deployments(r.Context(), r.PathValue("role"))
	}))
	mux.Handle("POST /v1/reload", answer(func(r *http.Request) (any, error) { return a.engine.Reloader.Reload(r.Context()) }))
	mux.Handle("POST /v1/lock", answer(lockFile))
	mux.Handle("GET /v1/rejected", answer(func(*http.Request) (any, error) { return a.engine.Reloader.Rejected(), nil }))
	mux.Handle("GET /v1/config", answer(func(*http.Request) (any, error) { return a.configPath, nil }))
	mux.Handle("GET /v1/reports", answer(func(*http.Request) (any, error) { return a.engine.Reports(), nil }))
	mux.Handle("GET /v1/log", answer(func(*http.Request) (any, error) {
		dropped, stalled := a.log.Health()
		return protocol.LogHealth{Dropped: dropped, Stalled: stalled}, nil
	}))
	mux.Handle("GET /v1/history", handler(a.history))
	return mux
}

// answer is a route whose whole answer is one value.
func answer(get func(*http.Request) (any, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		value, err := get(r)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, value)
	}
}

// readRequest decodes a command's body, which may be empty.
func readRequest(w http.ResponseWriter, r *http.Request, request any) error {
	// Only once the body has been read to its end does net/http notice a caller that gives up.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	if err == nil && len(body) > 0 {
		err = json.Unmarshal(body, request)
	}
	if err != nil {
		return protocol.Refuse(http.StatusBadRequest, "the request cannot be read: %v", err)
	}
	return nil
}

func command[Request any](a api, do func(ctx context.Context, role string, request Request) (engine.Outcome, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var request Request
		if err := readRequest(w, r, &request); err != nil {
			return err
		}
		outcome, err := do(r.Context(), r.PathValue("role"), request)
		if err != nil {
			return err
		}
		// Puppet and Salt log this answer, so it carries no script output.
		doc, err := a.engine.Statements.Document(r.PathValue("role"), roles.Reader{})
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, protocol.Change{Changed: outcome.Changed, Statement: doc.JSON, Notes: outcome.Notes})
	}
}

func (a api) round(w http.ResponseWriter, r *http.Request) error {
	err := a.engine.Commands.Round(r.PathValue("role"))
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// look answers with the statement, once the role's probes have run.
func (a api) look(w http.ResponseWriter, r *http.Request) error {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // the probes have their own limits
	if err := a.engine.Commands.Look(r.Context(), r.PathValue("role")); err != nil {
		return err
	}
	return a.writeRole(w, r, func(*engine.Document) bool { return true })
}

// history sends one array, role by role, so that the agent never holds more than one role's rows.
func (a api) history(w http.ResponseWriter, r *http.Request) error {
	filter, err := protocol.ParseHistoryFilter(r.URL.Query())
	if err != nil {
		return protocol.Refuse(http.StatusBadRequest, "%v", err)
	}
	w.Header().Set("Content-Type", "application/json")
	opener, out := "[", json.NewEncoder(w)
	err = a.engine.Records.History(r.Context(), filter.Role, func(rows []stored.Transition) error {
		rows = slices.DeleteFunc(rows, func(t stored.Transition) bool { return !filter.Keeps(t.Last(), t.Deployment, t.State, t.Reason) })
		if filter.Limit > 0 {
			rows = rows[max(len(rows)-filter.Limit, 0):]
		}
		for i := range rows {
			_, _ = io.WriteString(w, opener) // Encode reports a client that has gone
			opener = ","
			if out.Encode(&rows[i]) != nil {
				return r.Context().Err()
			}
		}
		return nil
	})
	switch {
	case opener == "[" && err != nil:
		return err
	case opener == "[":
		writeBody(w, http.StatusOK, []byte("[]"))
	case err == nil:
		_, _ = io.WriteString(w, "]\n")
	}
	return nil // too late for a status code; the unfinished array tells the client
}
