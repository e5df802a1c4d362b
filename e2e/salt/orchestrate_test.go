//go:build e2e

package salt_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// deployments returns the id that each tier's agent is judging.
func (c *cluster) deployments(t *testing.T) (ids []string) {
	t.Helper()
	for _, m := range c.minions {
		ids = append(ids, m.Statement(t, "db").Deployment)
	}
	return ids
}

func (c *cluster) expectDeployments(t *testing.T, want ...string) {
	t.Helper()
	if got := c.deployments(t); !slices.Equal(got, want) {
		t.Errorf("the tiers are in the deployments %q, want %q", got, want)
	}
}

func (c *cluster) dryRun(t *testing.T) {
	// This run is a real one. It must end before it deploys "1.1".
	c.command(t, "salt", c.minions[0].id, "state.apply", "db", "pillar={readyd: {deployments: {db: 1.10}}}").Expect(t, 1, "put it in quotes")
	c.orchestrate(t, "bring_up", `"1.10"`, "test=True").Expect(t, 0,
		"salt.toml would be created", "deployment 1.10 of db would be begun", "db is ready on 0 of 3 nodes")
	for _, m := range c.minions {
		if files, _ := os.ReadDir(m.ConfigDir + "/conf.d"); len(files) > 0 || read(m.home+"/version") != "" {
			t.Errorf("%s was changed; conf.d has %v", m.id, files)
		}
		m.Readyd(t, "status", "db").Expect(t, 2)
	}
}

func (c *cluster) bringUp(t *testing.T) {
	// The next step finds that the example's bring_up asks for just the same.
	plan := lab.DocBlock(t, "salt.md", "readyd.cluster:", "db1", c.minions[0].id, "db2", c.minions[1].id, "1.4.2", "1.10")
	c.plan(t, plan).Expect(t, 0, "db is ready on 3 of 3 nodes")
	c.expectDeployments(t, "1.10", "1.10", "1.10")
	for _, m := range c.minions {
		if got := read(m.home + "/master-address"); got != c.minions[0].Node.IP+"\n" {
			t.Errorf("%s takes %q for the master", m.tier, got)
		}
	}
	// What one node was handed is enough to find and trust all.
	last := c.minions[2]
	last.Readyd(t, "wait", "db", "--count=3", "--nodes-file", last.ConfigDir+"/nodes/db.txt", "--trust", last.ConfigDir+"/peers").Expect(t, 0)
	for i, m := range c.minions[1:] {
		ready := c.minions[i].Statement(t, "db").FirstReadyAt
		deployed, err := os.Stat(m.home + "/version")
		if err != nil || ready == nil || deployed.ModTime().Before(*ready) {
			t.Errorf("%s was not deployed after %s became ready, at %v (%v)", m.tier, c.minions[i].tier, ready, err)
		}
	}
}

func (c *cluster) secondRun(t *testing.T) {
	result := c.orchestrate(t, "bring_up", `"1.10"`).Expect(t, 0)
	if strings.Count(result.Stdout, ", unchanged") != 3 || strings.Contains(result.Stdout, "changed=") {
		t.Errorf("it reports a change: %s", result)
	}
}

func (c *cluster) badBatch(t *testing.T) {
	c.breakTier(t, "all")
	// An unset batch means one node, and not all. The replica is the first by name.
	c.orchestrate(t, "rolling", `"2", batch: null`).Expect(t, 1, "stopped at "+c.minions[2].id, "never_ready", "version", "readyd begin db --deployment 2")
	c.expectDeployments(t, "1.10", "1.10", "2")

	// The master comes first in a bring-up, but not for a release that has failed on a replica.
	c.orchestrate(t, "bring_up", `"2"`).Expect(t, 1, "stopped at "+c.minions[2].id)
	c.expectDeployments(t, "1.10", "1.10", "2")
}

func (c *cluster) rollingFix(t *testing.T) {
	// The broken node is made the last by name, and neither of the others can be spared.
	lab.WriteFile(t, c.minions[2].home+"/version", "2")
	c.minions[2].Readyd(t, "begin", "db", "--deployment", "2", "--deadline", "3m").Expect(t, 0)
	c.minions[2].Await(t, "db", readiness.Ready)
	lab.WriteFile(t, c.minions[1].home+"/version", "crashed")
	c.minions[1].Await(t, "db", readiness.Failed)
	c.breakTier(t, "")
	c.orchestrate(t, "rolling", `"3"`).Expect(t, 0, "db is ready on 3 of 3 nodes")
	c.expectDeployments(t, "3", "3", "3")
	for i, want := range []int{1, 1, 2} {
		if drains := strings.Count(read(c.minions[i].home+"/drains"), "\n"); drains != want {
			t.Errorf("%s was drained %d times", c.minions[i].tier, drains)
		}
	}
	if got := c.minions[0].Statement(t, "db").LastGood; got != "1.10" {
		t.Errorf("the master's last good deployment is %q", got)
	}
}

// befall returns the arguments of a readyd.cluster in which a command runs while the first replica gets a release.
func (c *cluster) befall(t *testing.T, release, command string) string {
	t.Helper()
	lab.WriteFile(t, c.dir+"/states/meanwhile.sls", fmt.Sprintf(
		"{%% if grains.db_tier == 'first_replica' and pillar.readyd.deployments.db == '%s' %%}\nmeanwhile: {cmd.run: [name: %q, onchanges: [file: db-server]]}\n{%% endif %%}", release, command))
	// By name, and with a last target that matches the first as well.
	return fmt.Sprintf(`master: %s, first_replica: [%s], replicas: "%[1]s,%[3]s", sls: [db.server, meanwhile], deployment: "%[4]s"`,
		c.minions[0].id, c.minions[1].id, c.minions[2].id, release)
}

func (c *cluster) lateDeath(t *testing.T) {
	master, first := c.minions[0], c.minions[1]
	dies := c.befall(t, "4", "echo dead >"+master.home+"/version")
	c.plan(t, "db: {readyd.cluster: ["+dies+", canary_trial: 100ms, rollback: true]}").
		Expect(t, 1, "stopped at "+master.id, "failed (regressed)", master.id+" is back on 3", first.id+" is back on 3")
	for i, m := range c.minions {
		m.Readyd(t, "status", "db", "--deployment", "3").Expect(t, 0)
		history := m.Readyd(t, "history", "db").Stdout
		if onTrial := strings.Contains(history, "pending (trial)"); onTrial != (i == 0) {
			t.Errorf("%s had a trial: %v", m.tier, onTrial)
		}
	}
	if got := c.minions[2].Statement(t, "db").LastGood; got != "2" {
		t.Errorf("the replica was changed: its last good deployment is %q", got)
	}
}

func (c *cluster) lateCrash(t *testing.T) {
	master, first := c.minions[0], c.minions[1]
	restart := lab.WriteFile(t, master.home+"/restart", read("testdata/restart"))
	master.Node.Run(t, restart).Expect(t, 0)
	lab.WriteFile(t, master.ConfigDir+"/conf.d/daemon.toml", fmt.Sprintf("role.db.probe.daemon = { type = 'process', pidfile = '%s.pid' }", restart))
	plan := "db: {readyd.cluster: [" + c.befall(t, "5", restart) + ", trial: 100ms, accept: [host]]}"
	c.plan(t, plan).Expect(t, 1, "stopped at "+master.id, "a service has restarted since")
	c.expectDeployments(t, "5", "5", "3")
	first.Readyd(t, "history", "db", "--deployment", "5").Expect(t, 0, "pending (trial)")
	if got := first.Statement(t, "db").Accepted; !slices.Equal(got, []string{"host"}) {
		t.Errorf("the deployment accepts %q", got)
	}

	master.Readyd(t, "begin", "db", "--deployment", "5").Expect(t, 0)
	master.Await(t, "db", readiness.Ready)
	if out := c.plan(t, plan).Expect(t, 0, "db is ready on 3 of 3 nodes").Stdout; strings.Count(out, ", unchanged") != 2 {
		t.Errorf("it did not go on where it had stopped: %s", out)
	}
}

func (c *cluster) refusals(t *testing.T) {
	last := c.minions[2]
	last.Stop(t)
	c.orchestrate(t, "rolling", `"7"`, "test=True").Expect(t, 1, "stopped at "+last.id, "Start the agent")
	last.Start(t)
	last.Await(t, "db", readiness.Ready)

	last.Readyd(t, "hold", "db").Expect(t, 0)
	c.plan(t, `db: {readyd.rolled: [tgt: "*", deployment: "7", rollback: true]}`).Expect(t, 1, "stopped at "+last.id, "db is held here")
	last.Readyd(t, "release", "db").Expect(t, 0)
	last.Await(t, "db", readiness.Ready)

	c.plan(t, fmt.Sprintf(`
role:    {readyd.rolled:  [name: bd, sls: db.server, tgt: "*", deployment: "7"]}
signal:  {readyd.rolled:  [name: db, tgt: "*", deployment: "7", accept: [hots]]}
two:     {readyd.cluster: [name: db, master: "*", deployment: "7"]}
nobody:  {readyd.cluster: [name: db, master: "G@db_tier:mastre", deployment: "7"]}
few:     {readyd.rolled:  [name: db, tgt: "*", count: 4, deployment: "7"]}
number:  {readyd.rolled:  [name: db, tgt: "*", deployment: 1.10]}
counted: {readyd.counted: [name: db, tgt: "*", count: 4]}
pool:    {readyd.rolled:  [name: db, tgt: [%s], drain: false, deployment: "7"]}
`, c.minions[0].id)).Expect(t, 1, "No agent here has the role bd", "there is no signal", "master must be one minion, not 3", "master matches no minion", "count is 4", "YAML read it as 1.1",
		"db is ready on 3 of 4 nodes", "taken out of service", "db is ready on 1 of 1 nodes")
	c.expectDeployments(t, "7", "5", "5")
	if nodes := read(c.minions[0].ConfigDir + "/nodes/db.txt"); strings.Count(nodes, "\n") != 3 {
		t.Errorf("a node that was rolled alone has forgotten its peers: %s", nodes)
	}
}

func (c *cluster) destroyedMinion(t *testing.T) {
	// Its agent stays ready, so that only the minion's silence can fail the run.
	kept, gone := c.minions[1], c.minions[2]
	gone.daemon.Kill()
	before := c.deployments(t)
	ask := []string{"status", "db", "--node", gone.id + "=" + gone.Address, "--trust", kept.ConfigDir + "/peers"}
	kept.Readyd(t, ask...).Expect(t, 0)

	impatient := maps.Clone(c.config)
	impatient["timeout"], impatient["gather_job_timeout"] = 1, 10
	writeYAML(t, c.dir+"/master", impatient)
	c.orchestrate(t, "rolling", `"8"`).Expect(t, 1, "stopped at "+gone.id+": no answer")
	c.expectDeployments(t, before...)

	writeYAML(t, c.dir+"/master", c.config)
	c.command(t, "salt-key", "--yes", "--delete", gone.id).Expect(t, 0)
	c.plan(t, `db: {readyd.cluster: [master: "G@db_tier:master", replicas: "*", deployment: "8"]}`).Expect(t, 0, "ready on 2 of 2 nodes", "no longer peers")
	kept.Readyd(t, ask...).Expect(t, 5)
	if nodes := read(kept.ConfigDir + "/nodes/db.txt"); strings.Contains(nodes, gone.Address) {
		t.Errorf("it is still a peer: %s", nodes)
	}
}
