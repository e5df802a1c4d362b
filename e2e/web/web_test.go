//go:build e2e

// Package web tests the http, tcp and exec probes against nginx, HAProxy, curl and real shells.
package web

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const deployment = "1.4.2"

// check runs `readyd check` on one probe, whose keys are separated by "; ".
func check(t *testing.T, node *lab.Node, keys string) lab.Result {
	t.Helper()
	config := "[role.web.probe.p]\ntimeout = 60\n" + strings.ReplaceAll(keys, "; ", "\n")
	return node.Readyd(t, "check", "--deployment", deployment, "--config", lab.WriteFile(t, filepath.Join(t.TempDir(), "readyd.toml"), config))
}

// gives wants a pass if cause is "", and otherwise no pass, with that cause.
func gives(t *testing.T, node *lab.Node, keys, cause string) {
	t.Helper()
	if r := check(t, node, keys); (r.Code == 0) != (cause == "") || !strings.Contains(r.Stdout, cause) {
		t.Errorf("%s\nwant %q, got %s", keys, cause, r)
	}
}

func awaitPort(t *testing.T, node *lab.Node, address string) {
	t.Helper()
	lab.Eventually(t, address+" to listen", func() error {
		if !strings.Contains(node.Run(t, "ss", "-Hltn").Stdout, address+" ") {
			return errors.New("nothing does")
		}
		return nil
	})
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
