// Command api is a service that logs JSON. The file "changes" in its folder names
// what its release does differently.
package main

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

type api struct {
	changes []string
	started time.Time
	log     *slog.Logger

	mu    sync.Mutex
	kept  [][]byte
	files []*os.File
}

func (a *api) has(change string) bool { return slices.Contains(a.changes, change) }

func main() {
	changes, _ := os.ReadFile("changes")
	a := &api{changes: strings.Fields(string(changes)), started: time.Now(), log: slog.New(slog.NewJSONHandler(os.Stdout, nil))}
	address := "0.0.0.0:8080"
	if a.has("loopback") {
		address = "127.0.0.1:8080"
	}
	if a.has("large-cache") {
		a.keep(40 << 20)
	}
	if a.has("spin") {
		go func() {
			for !a.has("never") {
			}
		}()
	}
	a.log.Info("listening", "address", address)
	a.log.Error("stopped", "error", http.ListenAndServe(address, a))
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	status := http.StatusOK
	if r.URL.Path != "/healthz" {
		a.sideEffects(r)
		status = a.answer(r)
	}
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"status":%q}`, http.StatusText(status))
	a.log.Info("request", "method", r.Method, "path", r.URL.Path, "status", status, "duration_ms", time.Since(began).Seconds()*1000)
}

func (a *api) answer(r *http.Request) int {
	kind, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v1/"), "/")
	switch {
	case kind != "users" && kind != "carts" && kind != "prices":
		return http.StatusNotFound
	case a.has("no-database"), a.has("carts-fail") && kind == "carts":
		a.log.Error("query failed", "error", `pq: column "basket_id" does not exist`)
		return http.StatusInternalServerError
	case a.has("unauthorized"):
		return http.StatusUnauthorized
	case kind == "prices" && rand.N(100) < 3 && !a.has("fewer-errors"):
		a.log.Error("rates unavailable", "error", fmt.Sprintf("dial tcp 10.0.0.%d:443: i/o timeout", rand.N(250)))
		return http.StatusBadGateway
	case kind == "prices" && (a.has("slow-prices") || a.has("warm-up") && time.Since(a.started) < 20*time.Second):
		time.Sleep(200 * time.Millisecond)
	case kind == "prices":
		time.Sleep(20 * time.Millisecond)
	}
	return http.StatusOK
}

// sideEffects are bounded, since the leaks are meant.
func (a *api) sideEffects(r *http.Request) {
	if time.Since(a.started) > 5*time.Minute {
		return
	}
	switch {
	case a.has("leak-memory"):
		a.keep(24 << 10)
	case a.has("filling-cache") && time.Since(a.started) < 40*time.Second:
		a.keep(32 << 10)
	case a.has("leak-files") && rand.N(8) == 0:
		file, _ := os.Open("changes")
		a.mu.Lock()
		defer a.mu.Unlock()
		a.files = append(a.files, file)
	case a.has("leak-threads") && rand.N(20) == 0:
		go func() {
			runtime.LockOSThread()
			select {}
		}()
	case a.has("flood"):
		for i := range 40 {
			a.log.Info("header", "index", i, "path", r.URL.Path, "value", strings.Repeat("x", 200))
		}
	case a.has("notices"):
		a.log.Warn("the field sort is deprecated", "path", r.URL.Path)
	}
}

func (a *api) keep(size int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.kept = append(a.kept, slices.Repeat([]byte{1}, size))
}
