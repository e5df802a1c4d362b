package heat

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/operate/control"
)

func TestVerdict(t *testing.T) {
	dir, err := os.MkdirTemp("", "readyd") // short enough for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "sock")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	agent := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"role": "base", "state": "ready"},
			{"role": "db", "state": "pending", "reason": "settling"},
			{"role": "web", "state": "failed", "reason": "never_ready", "cause": "probe up: no", "probes": [{"output": "s3cret"}]}]`)
	})}
	go func() { _ = agent.Serve(listener) }()
	defer agent.Close()

	for _, c := range []struct {
		socket   string
		exitCode int
		roles    string
		success  bool
		reason   string
	}{
		{socket, 0, "", true, "exit code 0"},
		{socket, 0, "base", true, "base is ready"},
		{socket, 1, "", false, "web is failed (never_ready): probe up: no; db is pending (settling)"},
		{socket, 0, "base db", false, "db is pending (settling)"},
		{socket, 0, "bsae", false, "the agent has no role bsae"},
		{socket, 7, "base", false, "exit code 7"},
		{socket + "-gone", 4, "", false, "exit code 4"},
		{socket + "-gone", 0, "base", false, "no agent is running"},
	} {
		success, reason := Verdict(t.Context(), control.New(c.socket), c.exitCode, strings.Fields(c.roles))
		if success != c.success || !strings.HasPrefix(reason, c.reason) || strings.Contains(reason, "s3cret") {
			t.Errorf("%+v: got %v, %q", c, success, reason)
		}
	}
}
