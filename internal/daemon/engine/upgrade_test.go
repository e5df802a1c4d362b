package engine

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

// recorded reads a file that testdata/stored/record.sh had a release write.
func recorded[T any](t *testing.T, release, name string) (content T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../../testdata/stored", release, name))
	if err == nil {
		err = json.Unmarshal(data, &content)
	}
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// upgradeFrom runs test against an agent on the real state folder of an earlier release, in the same boot.
func upgradeFrom(t *testing.T, release string, test func(*rig)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		said := recorded[[]readiness.Statement](t, release, "status.json")
		r := &rig{t: t, path: filepath.Join(dir, "readyd.toml"), boot: time.Now(), skew: time.Until(said[0].IssuedAt)}
		r.must(os.CopyFS(dir, os.DirFS(filepath.Join("../../../testdata/stored", release))))
		stateDir := filepath.Join(dir, "state")
		r.must(os.Chmod(filepath.Join(stateDir, "identity.json"), 0o600))
		disk, kept, err := store.Open(stateDir, "")
		r.must(err)
		defer disk.Close()
		for _, role := range kept.Roles {
			r.frozen = max(r.frozen, role.Boot.AllowanceEnds)
		}
		machine := r.machine()
		machine.Boot = kept.BootID
		plan, err := r.load()
		r.must(err)
		r.Engine, err = Start(background, plan, Options{
			Machine: machine, Log: zap.NewNop(), Disk: disk, Stored: kept, Limits: schedule.ProcessLimits(0), Load: r.load,
			Identify: func(c config.Agent) (*identity.Identity, error) {
				return identity.Open(stateDir, identity.Options{MachineID: kept.MachineID, Name: c.Name})
			},
			Configure: func(config.Agent) error { return nil },
		})
		r.must(err)
		defer func() { r.must(r.Stop()) }()
		r.sleep(time.Second)
		r.expectSameVerdicts(said)
		r.expectSameHistory(recorded[[]stored.Transition](t, release, "history.json"))
		test(r)
	})
}

func (r *rig) expectSameVerdicts(said []readiness.Statement) {
	kept := func(s *readiness.Statement) []any {
		return []any{s.Node.ID, s.ConfigHash, s.Deployment, s.State, s.Reason, s.Latched && s.State == readiness.Failed, s.LastGood, s.Hold, s.FirstReadyAt}
	}
	for _, old := range said {
		now := r.statement(old.Role)
		if diff := cmp.Diff(kept(&old), kept(now)); diff != "" {
			r.t.Errorf("role %s:\n%s", old.Role, diff)
		}
		if now.Sequence <= old.Sequence {
			r.t.Errorf("the sequence of %s went from %d to %d", old.Role, old.Sequence, now.Sequence)
		}
	}
}

func (r *rig) expectSameHistory(said []stored.Transition) {
	byRole := map[string][]stored.Transition{}
	for _, row := range said {
		byRole[row.Role] = append(byRole[row.Role], row)
	}
	for role, old := range byRole {
		now := r.history(role)
		if diff := cmp.Diff(old, now[:min(len(old), len(now))]); diff != "" {
			r.t.Errorf("the history of %s:\n%s", role, diff)
		}
	}
}

func TestWhatEarlierReleasesStoredOpensWhole(t *testing.T) {
	for _, release := range []string{"07f1977", "5fa6765"} {
		t.Run(release, func(t *testing.T) {
			upgradeFrom(t, release, func(r *rig) {
				r.changed(r.Commands.Release(background, "held", protocol.Release{Holder: protocol.ByDeploy}))
				r.expectCause("held", "held", "out of service (a new kernel)")
				r.changed(r.Commands.Release(background, "held", protocol.Release{Holder: protocol.ByOperator}))
				r.sleep(time.Second)
				r.expect("held", "ready")
				r.begin("marked", "2")
				if got := r.statement("marked").LastGood; got != "1" {
					r.t.Errorf("the last good deployment is %q", got)
				}
			})
		})
	}
}

func TestADeploymentThatAnEarlierReleaseStartedIsFinished(t *testing.T) {
	old := recorded[struct {
		Roles map[string]struct{ Probes map[string]stored.Memos }
	}](t, "5fa6765", "state/state.json").Roles["changing"].Probes["log"]
	upgradeFrom(t, "5fa6765", func(r *rig) {
		memos := r.core.Snapshot().Roles["changing"].Probes["log"]
		if old.Prepared == "" || memos.Prepared != old.Prepared || memos.Before != old.Prepared {
			t.Errorf("the prepare saw %q, and now there is %+v", old.Prepared, memos)
		}
		r.changed(r.Commands.Begin(background, "changing", protocol.Begin{Deployment: "3", Holder: protocol.ByDeploy}))
		list, err := r.Records.Deployments(background, "changing")
		r.must(err)
		var got []string
		for _, d := range list[:len(list)-1] {
			got = append(got, d.ID+" "+string(d.Outcome))
		}
		if s := r.statement("changing"); !cmp.Equal(got, []string{"1 good", "2 good"}) || s.Deployment != "3" || s.LastGood != "2" || s.Hold != nil {
			t.Errorf("the deployments are %q, and the statement %+v", got, s)
		}
	})
}
