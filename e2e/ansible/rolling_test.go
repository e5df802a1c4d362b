//go:build e2e

package ansible_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// inTurn runs steps on three hosts. Each starts where the last one ended.
func inTurn(t *testing.T, steps ...func(*site, *testing.T)) {
	eachVersion(t, 3, func(t *testing.T, s *site) {
		for _, step := range steps {
			step(s, t)
		}
	})
}

func TestBadInputAndCheckModeChangeNothing(t *testing.T) {
	inTurn(t, (*site).refusals, (*site).serving, (*site).checkedDrain, (*site).unfitHosts)
}

func TestAFirstReleaseHasACanary(t *testing.T) { inTurn(t, (*site).firstRelease) }

func TestAFixStartsWithTheBrokenHost(t *testing.T) {
	inTurn(t, (*site).serving, (*site).rollingFix, (*site).secondRun)
}

func TestADeathAfterTheGateIsTakenBack(t *testing.T) { inTurn(t, (*site).serving, (*site).lateDeath) }

func TestACrashAfterTheGateStopsTheRest(t *testing.T) { inTurn(t, (*site).serving, (*site).lateCrash) }

func TestABadReleaseStopsAtTheFirstHost(t *testing.T) {
	inTurn(t, (*site).serving, (*site).badRelease, (*site).stillBroken, (*site).badBatch)
}

// serving makes every host ready on release 1, with the role of testdata/group_vars, but sooner than Ansible would.
func (s *site) serving(t *testing.T) {
	for _, h := range s.hosts {
		lab.WriteFile(t, h.home+"/version", "1")
		lab.WriteFile(t, h.ConfigDir+"/conf.d/ansible.toml", fmt.Sprintf(`[role.web]
settle = "200ms"
grace = "2s"
probe.version = { type = "exec", command = ["cat", "%[1]s/version"], expect = "^${deployment}$", interval = "1s" }
drain = { peers = [%[3]q, %[4]q, %[5]q], trust = "%[2]s/keys", keep = 2, command = "echo >> %[1]s/drains" }
`, h.home, s.dir, s.hosts[0].Address, s.hosts[1].Address, s.hosts[2].Address))
		h.Readyd(t, "begin", "web", "--deployment", "1").Expect(t, 0)
	}
	for _, h := range s.hosts {
		h.Await(t, "web", readiness.Ready)
	}
}

func (s *site) refusals(t *testing.T) {
	s.roll(t, `release: "1.10"`, "--list-hosts").Expect(t, 0, "web3")
	s.roll(t, "release: 1.10").Expect(t, 2, "put it in quotes")
	s.roll(t, `release: "1.10", drain: ture`).Expect(t, 2, "drain must be true or false")
	s.roll(t, `release: "1.10"`, "-e", "deploy_tasks=deploy.yml").Expect(t, 2, "deploy_tasks is no file")
	s.roll(t, `release: "1.10", rollback: true`, "-e", "deploy_tasks="+lab.Root(t)+"/e2e/ansible/testdata/serve.yml").Expect(t, 2, "must deploy readyd_release")
	s.roll(t, `release: "1.10"`, "--limit=web1", "-e", "target=web2").Expect(t, 4, "target matches no host")
	s.roll(t, `release: "1.10", canary_trial: soon`, "--limit=web1").Expect(t, 2, "soon", "--trial")
	s.roll(t, `release: "1.10"`, "--check", "-e", "role=wbe").Expect(t, 2, "No agent here has the role wbe")
	s.roll(t, `release: "1.10"`, "--check", "--limit=web1").Expect(t, 0, "role.web.probe.version.type: added", "changed=3")
	s.expectVersions(t, "", "", "")
	if files, _ := os.ReadDir(s.hosts[0].ConfigDir + "/conf.d"); len(files) > 0 {
		t.Errorf("--check wrote %v", files)
	}
}

func (s *site) firstRelease(t *testing.T) {
	s.roll(t, `release: "1.10", batch: 3, canary_trial: 200ms`).Expect(t, 0)
	s.expectVersions(t, "1.10", "1.10", "1.10")
	for i, h := range s.hosts {
		if onTrial := strings.Contains(h.Readyd(t, "history", "web").Stdout, "pending (trial)"); onTrial != (i == 0) {
			t.Errorf("web%d had a trial: %v", i+1, onTrial)
		}
	}
	second, err := os.Stat(s.hosts[1].home + "/version")
	if ready := s.hosts[0].Statement(t, "web").FirstReadyAt; err != nil || second.ModTime().Before(*ready) {
		t.Errorf("web2 was changed before the canary was ready (%v)", err)
	}
}

func (s *site) checkedDrain(t *testing.T) {
	s.roll(t, `release: "2", drain: true`, "--check", "--limit=web1").Expect(t, 0, "web1")
	if now := s.hosts[0].Statement(t, "web"); now.Deployment != "1" || now.Leaving || now.Hold != nil {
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

func (s *site) unfitHosts(t *testing.T) {
	last := s.hosts[2]
	key := s.dir + "/keys/" + last.Node.IP + ".jwk"
	if err := os.Remove(key); err != nil {
		t.Fatal(err)
	}
	s.roll(t, `release: "9", drain: true`, "--limit=web1").Expect(t, 2, "the peer "+last.Address+" is not trusted")
	last.SaveKey(t, s.dir+"/keys")

	last.Readyd(t, "hold", "web").Expect(t, 0)
	s.roll(t, `release: "9", rollback: true`).Expect(t, 2, "web is held here")
	last.Readyd(t, "release", "web").Expect(t, 0)

	last.Stop(t)
	s.roll(t, `release: "9"`).Expect(t, 2, "Start the agent")
	last.Start(t)
	last.Await(t, "web", readiness.Ready)
	s.expectVersions(t, "1", "1", "1")
}

func (s *site) lateDeath(t *testing.T) {
	dies := fmt.Sprintf(`release: "2.1", rollback: true, meanwhile: {web2: "echo dead >%s/version"}`, s.hosts[0].home)
	s.roll(t, dies).Expect(t, 2, "The update stopped: web1: failed (regressed)", "It is back on 1, and ready")
	s.expectVersions(t, "1", "1", "1")
	for _, h := range s.hosts {
		h.Readyd(t, "status", "web", "--deployment", "1").Expect(t, 0)
	}
	if history := s.hosts[2].Readyd(t, "deployments", "web").Stdout; strings.Contains(history, " 2.1 ") {
		t.Errorf("web3 got the release: %s", history)
	}
}

func (s *site) lateCrash(t *testing.T) {
	first := s.hosts[0]
	restart := lab.WriteFile(t, first.home+"/restart", read("../salt/testdata/restart"))
	first.Node.Run(t, restart).Expect(t, 0)
	lab.WriteFile(t, first.ConfigDir+"/conf.d/daemon.toml", fmt.Sprintf("role.web.probe.daemon = { type = 'process', pidfile = '%s.pid', interval = '1s' }", restart))

	// No listener is known, so each host is asked through Ansible; and no later batch is there to notice.
	crashes := fmt.Sprintf(`release: "2.2", readyd_address: "", meanwhile: {web2: %s}`, restart)
	s.roll(t, crashes, "--limit=web1,web2").Expect(t, 2, "The update stopped: web1", "a service has restarted since")
	s.roll(t, `release: "2.2"`).Expect(t, 2, "readyd begin web --deployment 2.2")
	s.expectVersions(t, "2.2", "2.2", "1")

	first.Readyd(t, "begin", "web", "--deployment", "2.2").Expect(t, 0)
	first.Await(t, "web", readiness.Ready)

	// A run that stopped at a comparison, behind the gate, does not go on past it.
	compared := lab.WriteFile(t, first.ConfigDir+"/conf.d/shop.toml", "role.service-shop = { deadline = 0, probe.up = { type = 'exec', command = 'false' } }")
	first.Readyd(t, "begin", "service-shop", "--deployment", "1").Expect(t, 0)
	s.roll(t, `release: "2.2", batch: 3, readyd_compare: [shop]`).Expect(t, 2, "shop never came up")
	s.expectVersions(t, "2.2", "2.2", "1")
	lab.WriteFile(t, compared, "# gone")
	first.Readyd(t, "reload").Expect(t, 0)

	// The tasks would restart web1 again.
	resumed := fmt.Sprintf(`release: "2.2", batch: 3, meanwhile: {web1: %s}`, restart)
	if out := s.roll(t, resumed).Expect(t, 0).Stdout; strings.Count(out, " changed=0 ") != 2 {
		t.Errorf("it did not go on where it had stopped: %s", out)
	}
	s.expectVersions(t, "2.2", "2.2", "2.2")
}

const bad = `release: "3", drain: true, broken_on: [web1, web2, web3]`

func (s *site) badRelease(t *testing.T) {
	s.rollWith(t, "testdata/site.yml", bad).Expect(t, 2, "never_ready", "version")
	s.expectVersions(t, "crashed", "1", "1")
}

func (s *site) stillBroken(t *testing.T) {
	s.roll(t, bad, "--limit=web1").Expect(t, 2, "never_ready", "changed=0", "readyd begin web --deployment 3")
	s.roll(t, `release: "4"`, "--check", "--limit=web1").Expect(t, 0, "[WARNING]: web is failed (never_ready)")
	s.roll(t, bad, "--check", "--limit=web1").Expect(t, 2, "web is failed (never_ready)")
	s.roll(t, bad+", drain_timeout: 2s", "--limit=web2").Expect(t, 2, "readyd prepare exited with 1")
	s.expectVersions(t, "crashed", "1", "1")
}

func (s *site) badBatch(t *testing.T) {
	s.roll(t, `release: "4", batch: 2, canary: false, aborts_on: [web2]`).Expect(t, 2, "The update stopped")
	s.expectVersions(t, "4", "1", "1")
}

func TestTheGateCannotBeSkipped(t *testing.T) { eachVersion(t, 2, skippedGate) }

func skippedGate(t *testing.T, s *site) {
	const early = `release: "1", broken_on: [web1], ends_on: [web1]`
	s.roll(t, early).Expect(t, 2, "the gate was skipped on web1")
	s.expectVersions(t, "crashed", "")
	// No later batch is there to notice.
	s.roll(t, `release: "1"`, "--tags=deploy").Expect(t, 2, "the gate was skipped on web1")
}
