package config_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/testkit/standin"
)

func TestListenerKeepsItsPairUntilTheNewOneIsWhole(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, ca := t.TempDir(), standin.NewCA(t, "ca")
	install := func(name, from string) {
		data, err := os.ReadFile(from)
		must(err)
		must(os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	old, renewed := ca.Issue(t, "db1"), ca.Issue(t, "db1")
	install("cert", old.File)
	install("key", old.KeyFile)
	path := filepath.Join(dir, "readyd.toml")
	must(os.WriteFile(path, fmt.Appendf(nil, "[agent]\ntls = { cert = 'cert', key = 'key', ca = %q }", ca.File), 0o600))
	c, err := config.Load(path, func(*config.Config) {})
	must(err)
	served := func() []byte {
		t.Helper()
		settings, err := c.Agent.TLS.Server()
		must(err)
		if settings.ClientCAs == nil {
			t.Error("clients are no longer checked")
		}
		return settings.Certificates[0].Certificate[0]
	}
	first := served()
	for _, step := range []func(){
		func() { install("key", renewed.KeyFile) },
		func() { must(os.Remove(filepath.Join(dir, "cert"))) },
		func() { install("cert", os.DevNull) },
	} {
		step()
		if !bytes.Equal(served(), first) {
			t.Error("the working pair was given up")
		}
	}
	install("cert", renewed.File)
	if bytes.Equal(served(), first) {
		t.Error("the renewed pair is not served")
	}
	must(os.Remove(ca.File))
	if _, err := c.Agent.TLS.Server(); err == nil {
		t.Error("a CA that was withdrawn still lets clients in")
	}
}
