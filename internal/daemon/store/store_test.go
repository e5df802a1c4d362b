package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

const machine = "0123456789abcdef0123456789abcdef"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../../../testdata/stored/v1")))
	return dir
}

func open(t *testing.T, path, machineID string) (*Dir, stored.State) {
	t.Helper()
	d, state, err := Open(path, machineID)
	must(t, err)
	t.Cleanup(d.Close)
	return d, state
}

func content(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func TestFormat1OpensWhole(t *testing.T) {
	dir := sample(t)
	d, state := open(t, dir, machine)
	at := time.Date(2026, 12, 25, 5, 56, 15, 889e6, time.UTC)
	want := stored.Role{
		Fingerprint: "ee3708e6e57eb267530cf5f45205c47213c81fb1683252daab1c2d34d9442ace",
		Sequence:    41, Deployment: "1.4.2", FirstReadyAt: &at, Marks: []string{"second_run"},
		Holds: []readiness.Hold{{By: "drain", Why: "kernel upgrade", Drain: readiness.DrainGranted}}, UndoOwed: true,
		Stats: stored.DeploymentStats{Good: true},
		Boot: stored.Boot{
			Allowance: "dipping", AllowanceEnds: 90 * time.Second, Dips: []time.Duration{80 * time.Second},
			Settled: true, Started: true, Failure: "regressed", Instances: map[string]string{"unit": "812@4410"},
		},
	}
	if diff := cmp.Diff(want, state.Roles["db"]); diff != "" {
		t.Error(diff)
	}
	must(t, d.Save(t.Context(), state))
	if again, err := readState(d.stateFile()); err != nil || !cmp.Equal(again, state) {
		t.Errorf("the migrated state came back as %+v, %v", again, err)
	}
	past, err := d.History("db")
	must(t, err)
	if diff := cmp.Diff([]stored.Transition{{
		Time: at, Role: "db", Sequence: 41, Deployment: "1.4.2", State: "pending", Reason: "held",
		Leaving: true, Event: "drain", Cause: "out of service until readyd release db",
	}}, past); diff != "" {
		t.Error(diff)
	}
}

func TestStateThatIsNotUnderstoodIsLeftAlone(t *testing.T) {
	good := content(t, "../../../testdata/stored/v1/state.json")
	for name, c := range map[string]struct{ text, want string }{
		"empty":       {"", "damaged"},
		"cut short":   {good[:len(good)/2], "damaged"},
		"zeroes":      {strings.Repeat("\x00", len(good)), "damaged"},
		"no content":  {"{}", "damaged"},
		"null":        {"null", "damaged"},
		"mangled key": {strings.Replace(good, `"hold"`, `"hole"`, 1), "damaged"},
		"wrong type":  {strings.Replace(good, "41", `"41"`, 1), "damaged"},
		"newer":       {`{"format": 4, "roles": []}`, "from a newer readyd"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "state.json"), []byte(c.text), 0o600))
			if _, _, err := Open(dir, "another machine"); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
			if content(t, dir, "state.json") != c.text {
				t.Error("the file was changed")
			}
		})
	}
}

func TestSecondAgentIsRefused(t *testing.T) {
	dir := t.TempDir()
	first, _ := open(t, dir, machine)
	if _, _, err := Open(dir, machine); err == nil || !strings.Contains(err.Error(), "another agent") {
		t.Errorf("got %v", err)
	}
	first.Close()
	open(t, dir, machine)
}

func TestCloneForgetsAll(t *testing.T) {
	d, state := open(t, sample(t), "a new machine id")
	if past, _ := d.History("db"); len(state.Roles) != 0 || len(past) != 0 {
		t.Errorf("kept %+v and %+v", state, past)
	}
}

func TestMissingMachineIDIsNoClone(t *testing.T) {
	dir := sample(t)
	d, state := open(t, dir, "")
	must(t, d.Save(t.Context(), state))
	if len(state.Roles) != 1 || !strings.Contains(content(t, dir, "state.json"), machine) {
		t.Errorf("state is %+v", state)
	}
}

func TestLeftoversOfACrashAreRemoved(t *testing.T) {
	dir := sample(t)
	leftover := filepath.Join(dir, ".state.json123456")
	must(t, os.WriteFile(leftover, []byte("{"), 0o600))
	open(t, dir, machine)
	if _, err := os.Stat(leftover); err == nil {
		t.Error("it is still there")
	}
}

func TestHistoryKeepsTheLastThousand(t *testing.T) {
	dir := t.TempDir()
	d, _ := open(t, dir, machine)
	for i := range uint64(9000) {
		must(t, d.Append("web", []stored.Transition{{Sequence: i, State: "ready"}}))
	}
	past, err := d.History("web")
	must(t, err)
	if len(past) != 1000 || past[0].Sequence != 8000 || past[999].Sequence != 8999 || d.LastSequence("web") != 8999 {
		t.Errorf("%d transitions, from %d", len(past), past[0].Sequence)
	}
	if file := content(t, dir, "history/web.jsonl"); len(file) > compactSize || !strings.HasPrefix(file, `{"format":3}`) {
		t.Errorf("the file has %d lines, and starts %.20s", strings.Count(file, "\n"), file)
	}
}

func TestTornHistoryLineCostsNoOther(t *testing.T) {
	dir := sample(t)
	must(t, os.WriteFile(filepath.Join(dir, "history/db.jsonl"), []byte(content(t, dir, "history/db.jsonl")+`{"time":"20`), 0o600))
	d, _ := open(t, dir, machine)
	must(t, d.Append("db", []stored.Transition{{Sequence: 42, State: "ready"}}))
	if past, _ := d.History("db"); len(past) != 2 || past[1].Sequence != 42 {
		t.Errorf("%+v", past)
	}
}

func TestNewerHistoryIsLeftAlone(t *testing.T) {
	dir := sample(t)
	must(t, os.WriteFile(filepath.Join(dir, "history/db.jsonl"), []byte(`{"format":4}`), 0o600))
	d, _ := open(t, dir, machine)
	if err := d.Append("db", []stored.Transition{{State: "ready"}}); err == nil || content(t, dir, "history/db.jsonl") != `{"format":4}` {
		t.Errorf("got %v", err)
	}
}

// FuzzDamagedFiles checks that opening changes no state file, and that no damage to the history costs a later line.
func FuzzDamagedFiles(f *testing.F) {
	state, _ := os.ReadFile("../../../testdata/stored/v1/state.json")
	history, _ := os.ReadFile("../../../testdata/stored/v1/history/db.jsonl")
	f.Add(state, history)
	f.Add(state, history[:len(history)/2])
	f.Add(state[:len(state)/2], history)
	f.Fuzz(func(t *testing.T, state, history []byte) {
		dir := sample(t)
		must(t, os.WriteFile(filepath.Join(dir, "state.json"), state, 0o600))
		must(t, os.WriteFile(filepath.Join(dir, "history/db.jsonl"), history, 0o600))
		d, _, err := Open(dir, machine)
		if content(t, dir, "state.json") != string(state) {
			t.Error("the state file was changed")
		}
		if err != nil {
			return
		}
		defer d.Close()
		if d.Append("db", []stored.Transition{{Sequence: 42, State: "ready"}}) != nil {
			return // it is from a newer version
		}
		if past, err := d.History("db"); err != nil || len(past) == 0 || past[len(past)-1].Sequence != 42 {
			t.Errorf("got %+v, %v", past, err)
		}
	})
}
