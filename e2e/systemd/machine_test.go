//go:build e2e

// Package systemd tests the agent in a guest with a real systemd.
package systemd

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// machine is a guest with the files under testdata/root, and an agent that
// runs in the shipped unit's sandbox.
type machine struct {
	*lab.Guest
	client *http.Client
}

func startMachine(t *testing.T) *machine {
	binary, archive := lab.Binary(t), filepath.Join(t.TempDir(), "root.tar")
	lab.Host().Run(t, "tar", "-cf", archive, "--owner=0", "--group=0", "--mode=go-w,a+rX", "-C", "testdata/root", ".").Expect(t, 0)
	g := lab.StartGuest(t)
	g.Put(t, binary, "/usr/bin/readyd")
	g.Put(t, "../../packaging/readyd.service", "/etc/systemd/system/readyd.service")
	g.Put(t, archive, "/root/root.tar")
	g.Run(t, `tar -xf /root/root.tar --no-overwrite-dir -C /
		mkdir -p /etc/readyd/conf.d
		ln -s /dev/null /etc/systemd/system/masked.service
		ln -s steady.service /etc/systemd/system/nickname.service
		systemctl enable --now readyd`)
	transport := &http.Transport{DialContext: g.DialContext, DisableKeepAlives: true}
	return &machine{g, &http.Client{Transport: transport, Timeout: time.Minute}}
}

// use makes the files the agent's whole configuration. The roles of earlier
// steps go, since their probes would keep the emulated processor busy.
func (m *machine) use(t *testing.T, files ...string) {
	t.Helper()
	var all []byte
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, content...)
	}
	m.Write(t, "/etc/readyd/readyd.toml", string(all), 0o644)
	m.Run(t, "readyd reload")
}

func (m *machine) statement(role string) (s readiness.Statement, err error) {
	response, err := m.client.Get("http://127.0.0.1:7323/v1/roles/" + role + "?nonce=n")
	if err != nil {
		return s, err
	}
	defer response.Body.Close()
	return s, json.NewDecoder(response.Body).Decode(&s)
}

// await polls until the role's "state/reason: cause" holds each of texts.
func (m *machine) await(t *testing.T, role string, texts ...string) (s readiness.Statement) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("%s to show %q", role, texts), func() (err error) {
		if s, err = m.statement(role); err != nil {
			return err
		}
		shown := fmt.Sprintf("%s/%s: %s", s.State, s.Reason, s.Cause)
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				time.Sleep(500 * time.Millisecond) // polls are dear on an emulated processor
				return fmt.Errorf("it shows %q", shown)
			}
		}
		return nil
	})
	return s
}

// The states and reasons that await looks for.
const (
	ready      = "ready/:"
	neverReady = "failed/never_ready:"
	regressed  = "failed/regressed:"
)
