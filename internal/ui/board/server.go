package board

import (
	"context"
	"crypto/sha256"
	_ "embed" // the assets are strings, which cost a process that does not read them no memory
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

var (
	//go:embed assets/index.html
	pageHTML string
	//go:embed assets/board.css
	pageCSS string
	//go:embed assets/board.js
	boardJS string
	//go:embed assets/model.js
	modelJS string
	//go:embed assets/draw.js
	drawJS string
	//go:embed assets/icon.svg
	iconSVG string
)

// policy allows the page its own files and nothing else. Trusted Types make the
// browser refuse any string as markup, should the script ever offer one.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Serve answers on l until ctx ends.
func (b *Board) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{Handler: b, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (b *Board) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
	if b.options.LoopbackOnly && !isLoopback(r.Host) {
		// Or a web site could point its own name at this address, and read the board.
		http.Error(w, "this board answers only to localhost and loopback addresses", http.StatusForbidden)
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		h.Set("Allow", "GET, HEAD")
		http.Error(w, "the board is read-only", http.StatusMethodNotAllowed)
		return
	}
	switch r.URL.Path {
	case "/fleet.json":
		serveJSON(w, r, b.overviewJSON(), http.StatusServiceUnavailable)
	case "/node.json":
		query := r.URL.Query()
		serveJSON(w, r, b.detailJSON(subject{query.Get("address"), query.Get("role")}), http.StatusNotFound)
	default:
		serveAsset(w, r)
	}
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// serveJSON sends body, unless the page has it already. With no body, it answers with the status missing.
func serveJSON(w http.ResponseWriter, r *http.Request, body []byte, missing int) {
	if body == nil {
		http.Error(w, "no fresh data", missing)
		return
	}
	tag := fmt.Sprintf(`"%.16x"`, sha256.Sum256(body))
	w.Header().Set("ETag", tag)
	if r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // a page that has gone needs no answer
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	var mediaType, body string
	switch r.URL.Path {
	case "/":
		mediaType, body = "text/html", pageHTML
	case "/board.css":
		mediaType, body = "text/css", pageCSS
	case "/board.js":
		mediaType, body = "text/javascript", boardJS
	case "/model.js":
		mediaType, body = "text/javascript", modelJS
	case "/draw.js":
		mediaType, body = "text/javascript", drawJS
	case "/icon.svg":
		mediaType, body = "image/svg+xml", iconSVG
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	_, _ = io.WriteString(w, body) // a page that has gone needs no answer
}
