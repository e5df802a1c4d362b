package report_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

func listing(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func TestFileModeHoweverItIsWritten(t *testing.T) {
	for keys, want := range map[string]fs.FileMode{
		"": 0o644, `mode = "0640"`: 0o640, "mode = 600": 0o600, "mode = 0o644": 0o644, "mode = 0o640": 0o640, "mode = 0o600": 0o600, "mode = 440": 0o440,
	} {
		dir := filepath.Join(t.TempDir(), "not", "there", "yet")
		must(t, newSender(t, fmt.Sprintf("type = 'file'\ndir = %q\n%s", dir, keys)).send(readiness.Ready, "web"))
		info, err := os.Stat(filepath.Join(dir, "web.json"))
		must(t, err)
		if info.Mode() != want {
			t.Errorf("%s gives %v", keys, info.Mode())
		}
	}
}

func TestFileSweepsOnlyStaleReadyFilesAndLeftovers(t *testing.T) {
	dir := t.TempDir()
	keys := fmt.Sprintf("type = 'file'\ndir = %q", dir)
	s, neighbour := newSender(t, keys), newSender(t, keys)
	must(t, s.send(readiness.Ready, "kept"))
	must(t, s.send(readiness.Ready, "gone"))
	must(t, s.send(readiness.Failed, "failed"))
	must(t, neighbour.send(readiness.Ready, "theirs"))
	neighbour.node.Set("expired", readiness.Ready)
	must(t, neighbour.Sender.Send(t.Context(), []report.Message{neighbour.node.Message(t, "expired", -time.Second)}))
	const dead, old = ".readyd-tmp-99999999-1", ".readyd-tmp-1-2"
	inUse := fmt.Sprintf(".readyd-tmp-%d-3", os.Getpid())
	for _, name := range []string{dead, old, inUse, "notes.json"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(`{"role":"notes","state":"ready"}`), 0o600))
	}
	must(t, os.Chtimes(filepath.Join(dir, old), time.Time{}, time.Now().Add(-time.Hour)))

	swept, err := s.Sender.(publish.Sweeper).Sweep(t.Context(), func(role string) bool { return role == "kept" })
	must(t, err)
	if left := listing(t, dir); !slices.Equal(swept, []string{"expired", "gone"}) ||
		!slices.Equal(left, []string{inUse, "failed.json", "kept.json", "notes.json", "theirs.json"}) {
		t.Errorf("swept %q and left %q", swept, left)
	}
}

func TestAThousandRolesReachFileAndFacter(t *testing.T) {
	t.Parallel()
	file, facter := fileReceiver(t), facterReceiver(t)
	n := reporttest.NewNode(t)
	n.Configure(t, "[report.a]\n"+file.Keys+"\n[report.b]\n"+facter.Keys)
	var roles []string
	for i := range 1000 {
		roles = append(roles, fmt.Sprint("r", i))
		n.Set(roles[i], readiness.Ready)
	}
	facter.Await(t, "r999", readiness.Ready, "")
	for _, role := range roles {
		file.Await(t, role, readiness.Ready, "")
	}
	n.Stop(time.Minute, roles...)
	for _, role := range roles {
		file.Await(t, role, readiness.Pending, readiness.AgentStopped)
	}
	facter.Await(t, "r0", readiness.Pending, readiness.AgentStopped)
}

func TestFacterDropsAnEarlierAgentsRolesEvenWithNoneOfItsOwn(t *testing.T) {
	r := facterReceiver(t)
	must(t, newSender(t, r.Keys).send(readiness.Ready, "gone"))
	reporttest.NewNode(t).Configure(t, "[report.r]\n"+r.Keys)
	reporttest.Eventually(t, func() error {
		if r.Holds("gone") != nil {
			return errors.New("the role is still there")
		}
		return nil
	})
}

func TestTheFactKeepsItsShape(t *testing.T) {
	dir := t.TempDir()
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	s := &readiness.Statement{
		Node: readiness.Node{ID: "node", BootID: "boot"}, Role: "web", Deployment: "1.4.2", State: readiness.Failed, Reason: readiness.Regressed,
		Cause: "health: connection refused", Sequence: 41, Since: at, ExpiresAt: at.Add(90 * time.Second), JWS: "a.b.c",
	}
	facter := newSender(t, fmt.Sprintf("type = 'facter'\ndir = %q", dir)).Sender
	written := func() []byte {
		must(t, facter.Send(t.Context(), []report.Message{{Statement: s}}))
		data, err := os.ReadFile(filepath.Join(dir, "readyd.json"))
		must(t, err)
		return data
	}
	want, err := os.ReadFile("../testdata/stored/v1/fact.json")
	// Version 1 may gain fields, and loses none.
	if got := written(); err != nil || regexp.MustCompile(`\s*"serving": ?false,`).ReplaceAllString(string(got), "") != string(want) {
		t.Errorf("the fact is\n%s\n(%v)", got, err)
	}
	s.Serving, s.LastGood = true, "1.4.1"
	if got := written(); !regexp.MustCompile(`"serving": ?true,\s*"last_good": ?"1.4.1"`).Match(got) {
		t.Errorf("the fact is\n%s", got)
	}

	s.JWS = strings.Repeat("0123456789", 1000)
	var long struct {
		Readyd struct {
			Roles map[string]struct {
				JWS   string
				Parts []string `json:"jws_parts"`
			}
		}
	}
	must(t, json.Unmarshal(written(), &long))
	if r := long.Readyd.Roles["role_web"]; r.JWS != "" || len(r.Parts) != 3 || len(r.Parts[0]) != 4096 || strings.Join(r.Parts, "") != s.JWS {
		t.Errorf("a long JWS became %+v", r)
	}
}
