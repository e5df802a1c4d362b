package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/operate/control"
)

const (
	systemConfig = "/etc/readyd"
	systemSocket = "/run/readyd/readyd.sock"
	systemState  = "/var/lib/readyd"
)

func isRoot() bool { return os.Geteuid() == 0 }

func exists(path string) bool {
	_, err := os.Stat(path)
	return !os.IsNotExist(err)
}

// xdg returns readyd's folder under an XDG base directory.
func xdg(variable, underHome string) string {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) {
		home, _ := os.UserHomeDir()
		base = filepath.Join(home, underHome)
	}
	return filepath.Join(base, "readyd")
}

func defaultConfig() string {
	if own := xdg("XDG_CONFIG_HOME", ".config"); !isRoot() && (exists(own) || !exists(systemConfig)) {
		return own
	}
	return systemConfig
}

// findConfig returns the value of --config. If that is the default and does not exist, it asks a running agent for its own.
func (a *app) findConfig(cmd *cobra.Command, path string) string {
	if cmd.Flags().Changed("config") || exists(path) {
		return path
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	if missing := path; a.control().Get(ctx, "/v1/config", &path) == nil && path != missing {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: there is no %s, so this goes by %s, as the agent does\n", missing, path)
	}
	return path
}

func defaultStateDir() string {
	if isRoot() {
		return systemState
	}
	return xdg("XDG_STATE_HOME", ".local/state")
}

// ownSocket is where this user's agent listens.
func (a *app) ownSocket() string {
	if path := a.namedSocket(); path != "" {
		return path
	}
	if isRoot() {
		return systemSocket
	}
	if filepath.IsAbs(os.Getenv("XDG_RUNTIME_DIR")) {
		return filepath.Join(xdg("XDG_RUNTIME_DIR", ""), "readyd.sock")
	}
	return filepath.Join(defaultStateDir(), "readyd.sock")
}

func (a *app) namedSocket() string { return cmp.Or(a.socketFlag, os.Getenv("READYD_SOCKET")) }

// socket is where commands look for the agent: this user's, or else root's.
func (a *app) socket() string {
	own := a.ownSocket()
	if a.namedSocket() == "" && !exists(own) && (exists(filepath.Dir(systemSocket)) || exists(systemConfig)) {
		return systemSocket
	}
	return own
}

func (a *app) control() *control.Client { return control.New(a.socket()) }
