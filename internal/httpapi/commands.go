package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/readyd/readyd/internal/agent"
	"github.com/readyd/readyd/internal/control"
)

func (a api) controlRoutes() *http.ServeMux {
	mux := a.readRoutes()
	mux.Handle("POST /v1/roles/{role}/begin", command(a, a.agent.Begin))
	mux.Handle("POST /v1/roles/{role}/mark", command(a, a.agent.Mark))
	mux.Handle("POST /v1/roles/{role}/hold", command(a, a.agent.Hold))
	mux.Handle("POST /v1/roles/{role}/release", command(a, func(role string, _ struct{}) (bool, error) { return a.agent.Release(role) }))
	mux.Handle("POST /v1/roles/{role}/drain", handler(a.drain))
	mux.Handle("POST /v1/roles/{role}/round", handler(a.round))
	mux.Handle("POST /v1/reload", handler(a.reload))
	mux.Handle("GET /v1/rejected", handler(a.rejected))
	mux.Handle("GET /v1/history", handler(a.history))
	mux.Handle("GET /v1/reports", handler(a.reports))
	return mux
}

// readRequest decodes a command's body, which may be empty.
func readRequest(w http.ResponseWriter, r *http.Request, request any) error {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(request)
	if err != nil && !errors.Is(err, io.EOF) {
		return control.Refuse(http.StatusBadRequest, "the request cannot be read: %v", err)
	}
	return nil
}

func command[Request any](a api, do func(role string, request Request) (changed bool, err error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var request Request
		if err := readRequest(w, r, &request); err != nil {
			return err
		}
		changed, err := do(r.PathValue("role"), request)
		if err != nil {
			return err
		}
		// Puppet and Salt log this answer, so it carries no script output.
		doc, err := a.agent.Document(r.PathValue("role"), agent.Reader{})
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, control.Change{Changed: changed, Statement: doc.JSON})
	}
}

func (a api) round(w http.ResponseWriter, r *http.Request) error {
	err := a.agent.Round(r.PathValue("role"))
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (a api) reload(w http.ResponseWriter, _ *http.Request) error {
	done, err := a.agent.Reload()
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, done)
}

func (a api) rejected(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, a.agent.Rejected())
}

func (a api) history(w http.ResponseWriter, r *http.Request) error {
	past, err := a.agent.History(r.URL.Query().Get("role"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, past)
}

func (a api) reports(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, a.agent.Reports())
}
