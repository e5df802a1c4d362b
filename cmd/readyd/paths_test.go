package main

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
)

func TestAMissingDefaultGivesWayToTheAgentsConfiguration(t *testing.T) {
	dir := t.TempDir()
	a, missing := &app{socketFlag: filepath.Join(dir, "s")}, filepath.Join(dir, "missing")
	cmd := new(cobra.Command)
	cmd.SetContext(t.Context())
	configFlag(cmd, new(string))
	expect := func(when, path, want string) {
		t.Helper()
		if got := a.findConfig(cmd, path); got != want {
			t.Errorf("%s: got %s, want %s", when, got, want)
		}
	}
	expect("with no agent", missing, missing)

	socket, err := net.Listen("unix", a.socketFlag)
	if err != nil {
		t.Fatal(err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/config", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `"/srv/readyd"`) })
	standIn := &http.Server{Handler: routes}
	defer standIn.Close()
	go func() { _ = standIn.Serve(socket) }()
	expect("with an agent", missing, "/srv/readyd")
	expect("with a default that exists", dir, dir)
	if err := cmd.Flags().Set("config", missing); err != nil {
		t.Fatal(err)
	}
	expect("with --config", missing, missing)
}
