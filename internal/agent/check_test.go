package agent

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

func TestCheckGivesUpOnAProbeThatIsStuck(t *testing.T) {
	path := filepath.Join(t.TempDir(), "readyd.toml")
	if err := os.WriteFile(path, []byte(tcp("web", "port")), 0o600); err != nil {
		t.Fatal(err)
	}
	plan, err := Load(path, probe.NewHost())
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		mount := make(chan struct{})
		defer close(mount)
		got, err := Check(t.Context(), plan, Trial{Once: true, runProbe: func(*probe.Probe, context.Context, probe.Input) probe.Result {
			<-mount
			return probe.Result{Outcome: readiness.Pass}
		}})
		if err != nil {
			t.Fatal(err)
		}
		if s := got[0]; s.State != readiness.Failed || !strings.Contains(s.Cause, "stuck") {
			t.Errorf("got %s: %s", s.State, s.Cause)
		}
	})
}
