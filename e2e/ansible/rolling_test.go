//go:build e2e

package ansible_test

import (
	"os"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

func TestRollingUpdate(t *testing.T) { eachVersion(t, 3, rollingUpdate) }

// The steps share the hosts, and each starts where the last one ended.
func rollingUpdate(t *testing.T, s *site) {
	// Each play costs seconds, so Debian's Ansible gets only those that order and batch the hosts.
	const both, newestOnly = true, false
	for _, step := range []struct {
		name     string
		run      func(*testing.T)
		onDebian bool
	}{
		{"bad input and --check change nothing", s.refusals, newestOnly},
		{"a first release", s.firstRelease, both},
		{"--check does not drain", s.checkedDrain, newestOnly},
		{"a rolling fix starts with the broken host", s.rollingFix, both},
		{"a second run changes nothing", s.secondRun, newestOnly},
		{"a bad release stops at the first host", s.badRelease, newestOnly},
		{"a broken host fails again, and no other leaves", s.stillBroken, newestOnly},
		{"one failure in a batch ends the play", s.badBatch, newestOnly},
	} {
		if (step.onDebian || s.bin != debian) && !t.Run(step.name, step.run) {
			return
		}
	}
}

func (s *site) refusals(t *testing.T) {
	s.roll(t, `release: "1.10"`, "--list-hosts").Expect(t, 0, "web3")
	s.roll(t, "release: 1.10").Expect(t, 2, "put it in quotes")
	s.roll(t, `release: "1.10", drain: ture`).Expect(t, 2, "drain must be true or false")
	s.roll(t, `release: "1.10"`, "-e", "deploy_tasks=deploy.yml").Expect(t, 2, "deploy_tasks is no file")
	s.roll(t, `release: "1.10"`, "--limit=web1", "-e", "target=web2").Expect(t, 4, "target matches no host")
	s.roll(t, `release: "1.10"`, "--check", "--limit=web1").Expect(t, 0, "role.web.probe.version.type: added", "changed=3")
	s.expectVersions(t, "", "", "")
	if files, _ := os.ReadDir(s.hosts[0].ConfigDir + "/conf.d"); len(files) > 0 {
		t.Errorf("--check wrote %v", files)
	}
}

func (s *site) firstRelease(t *testing.T) {
	s.roll(t, `release: "1.10", batch: 3`).Expect(t, 0)
	s.expectVersions(t, "1.10", "1.10", "1.10")
}

func (s *site) checkedDrain(t *testing.T) {
	s.roll(t, `release: "2", drain: true`, "--check", "--limit=web1").Expect(t, 0, "changed=4")
	if now := s.hosts[0].Statement(t, "web"); now.Deployment != "1.10" || now.Leaving || now.Hold != nil {
		t.Errorf("--check left %+v", now)
	}
}

func (s *site) rollingFix(t *testing.T) {
	// Neither sound host can be spared until this one is mended.
	lab.WriteFile(t, s.hosts[2].home+"/version", "crashed")
	s.hosts[2].Await(t, "web", readiness.Failed)
	s.roll(t, `release: "2", drain: true, drain_timeout: 1m`).Expect(t, 0)
	s.expectDrainedOnce(t)
}

func (s *site) secondRun(t *testing.T) {
	expectNoChange(t, s.roll(t, `release: "2", drain: true, batch: 3`), 3)
	s.expectDrainedOnce(t)
}

func (s *site) expectDrainedOnce(t *testing.T) {
	t.Helper()
	for i, h := range s.hosts {
		now, drains := h.Statement(t, "web"), strings.Count(read(h.home+"/drains"), "\n")
		if now.State != readiness.Ready || now.Deployment != "2" || drains != 1 {
			t.Errorf("after %d drains, web%d says %+v", drains, i+1, now)
		}
	}
}

const bad = `release: "3", drain: true, broken_on: [web1, web2, web3]`

func (s *site) badRelease(t *testing.T) {
	s.roll(t, bad).Expect(t, 2, "never_ready", "version")
	s.expectVersions(t, "crashed", "2", "2")
}

func (s *site) stillBroken(t *testing.T) {
	s.roll(t, bad+", ready_timeout: 2s", "--limit=web1").Expect(t, 2, "never_ready", "changed=0")
	s.roll(t, bad+", drain_timeout: 2s", "--limit=web2").Expect(t, 2, "readyd drain exited with 1")
	s.expectVersions(t, "crashed", "2", "2")
}

func (s *site) badBatch(t *testing.T) {
	s.roll(t, `release: "4", batch: 2, broken_on: [web2]`).Expect(t, 2, "never_ready")
	s.expectVersions(t, "4", "crashed", "2")
	s.roll(t, `release: "5", batch: 2, aborts_on: [web2]`).Expect(t, 2)
	if got := read(s.hosts[2].home + "/version"); got != "2" {
		t.Errorf("the next batch got %q", got)
	}
}

func TestTheGateCannotBeSkipped(t *testing.T) { eachVersion(t, 2, skippedGate) }

func skippedGate(t *testing.T, s *site) {
	const early = `release: "1", broken_on: [web1], ends_on: [web1]`
	s.roll(t, early).Expect(t, 2, "the gate was skipped on web1")
	s.expectVersions(t, "crashed", "")
	if s.bin == debian {
		return
	}
	// No later batch is there to notice.
	s.roll(t, early, "--limit=web1").Expect(t, 2, "the gate was skipped on web1")
	s.roll(t, `release: "1"`, "--tags=deploy").Expect(t, 2, "the gate was skipped on web1")
}
