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
	c.orchestrate(t, "bring_up", `"1.10"`).Expect(t, 0, "db is ready on 3 of 3 nodes")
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

func (c *cluster) rolling(t *testing.T) {
	c.orchestrate(t, "rolling", `"2"`).Expect(t, 0, "db is ready on 3 of 3 nodes")
	c.expectDeployments(t, "2", "2", "2")
	for _, m := range c.minions {
		if drains := strings.Count(read(m.home+"/drains"), "\n"); drains != 1 {
			t.Errorf("%s was drained %d times", m.id, drains)
		}
		if got := m.Statement(t, "db").LastGood; got != "1.10" {
			t.Errorf("the last good deployment of %s is %q", m.id, got)
		}
	}
}

func (c *cluster) badBatch(t *testing.T) {
	c.breakTier(t, "all")
	// An unset batch means one node, and not all.
	c.orchestrate(t, "rolling", `"3", batch: null`).Expect(t, 1, "never_ready", "version")
	ids := c.deployments(t)
	if !slices.Equal(slices.Sorted(slices.Values(ids)), []string{"2", "2", "3"}) {
		t.Errorf("the tiers are in the deployments %q; only one should have got 3", ids)
	}
}

func (c *cluster) badTier(t *testing.T) {
	last := c.deployments(t)[2]
	c.breakTier(t, "first_replica")
	c.orchestrate(t, "bring_up", `"4"`).Expect(t, 1, "stopped at "+c.minions[1].id, "never_ready")
	c.expectDeployments(t, "4", "4", last)
}

func (c *cluster) badLastTier(t *testing.T) {
	c.breakTier(t, "replica")
	// By name, and with a last target that matches the first two as well.
	c.plan(t, fmt.Sprintf(`db: {readyd.cluster: [master: %s, first_replica: [%s], replicas: "*", sls: db.server, deployment: "5"]}`,
		c.minions[0].id, c.minions[1].id)).Expect(t, 1, "stopped at "+c.minions[2].id, "never_ready")
	c.expectDeployments(t, "5", "5", "5")
}

func (c *cluster) rollingFix(t *testing.T) {
	// The broken node is made the last by name, and neither of the others can be spared.
	lab.WriteFile(t, c.minions[2].home+"/version", "5")
	c.minions[2].Await(t, "db", readiness.Ready)
	lab.WriteFile(t, c.minions[1].home+"/version", "crashed")
	c.minions[1].Await(t, "db", readiness.Failed)
	c.breakTier(t, "")
	c.orchestrate(t, "rolling", `"6"`).Expect(t, 0, "db is ready on 3 of 3 nodes")
	c.expectDeployments(t, "6", "6", "6")
}

func (c *cluster) refusals(t *testing.T) {
	c.plan(t, fmt.Sprintf(`
two:     {readyd.cluster: [name: db, master: "*", deployment: "7"]}
nobody:  {readyd.cluster: [name: db, master: "G@db_tier:mastre", deployment: "7"]}
few:     {readyd.rolled:  [name: db, tgt: "*", count: 4, deployment: "7"]}
number:  {readyd.rolled:  [name: db, tgt: "*", deployment: 1.10]}
counted: {readyd.counted: [name: db, tgt: "*", count: 4]}
pool:    {readyd.rolled:  [name: db, tgt: [%s], drain: false, deployment: "7"]}
`, c.minions[0].id)).Expect(t, 1, "master must be one minion, not 3", "master matches no minion", "count is 4", "YAML read it as 1.1",
		"db is ready on 3 of 4 nodes", "db was held", "db is ready on 1 of 1 nodes")
	c.expectDeployments(t, "7", "6", "6")
	if nodes := read(c.minions[0].ConfigDir + "/nodes/db.txt"); strings.Count(nodes, "\n") != 3 {
		t.Errorf("a node that was rolled alone has forgotten its peers: %s", nodes)
	}
}

func (c *cluster) destroyedMinion(t *testing.T) {
	// Its agent stays ready, so that only the minion's silence can fail the run.
	kept, gone := c.minions[1], c.minions[2]
	gone.daemon.Kill()
	before := c.deployments(t)
	ask := []string{"status", "db", "--node", gone.Address, "--trust", kept.ConfigDir + "/peers"}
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
