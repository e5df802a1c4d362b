package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
)

func TestWaitSaysWhereEtcdHasNoKey(t *testing.T) {
	empty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/v3/watch" {
			<-r.Context().Done()
			return
		}
		_, _ = io.WriteString(w, `{"header":{"revision":"7"}}`)
	}))
	defer empty.Close()
	wait := exec.CommandContext(t.Context(), "readyd", "wait", "web", "--etcd", empty.URL, "--etcd-prefix", "/fleet/",
		"--count", "2", "--deployment", "1", "--insecure", "--timeout", "3s")
	output, _ := wait.CombinedOutput()
	// Once as progress, and once as the reason for giving up.
	if code := wait.ProcessState.ExitCode(); code != exitPending || strings.Count(string(output), "no key under /fleet/web/;") != 2 {
		t.Errorf("exit code %d, after:\n%s", code, output)
	}
}
