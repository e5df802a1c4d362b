//go:build e2e

package salt_test

import (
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
		"salt.toml would be updated", "deployment 1.10 of db would be begun", "db is ready on 0 of 3 nodes")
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
	for i, m := range c.minions[1:] {
		ready := c.minions[i].Statement(t, "db").FirstReadyAt
		deployed, err := os.Stat(m.home + "/version")
		if err != nil || ready == nil || deployed.ModTime().Before(*ready) {
			t.Errorf("%s was not deployed after %s became ready, at %v (%v)", m.tier, c.minions[i].tier, ready, err)
		}
	}
}

func (c *cluster) secondRun(t *testing.T) {
	result := c.orchestrate(t, "bring_up", `"1.10"`).Expect(t, 0,
		"No changes made to oak", "No changes made to yew", "No changes made to ash")
	if strings.Contains(result.Stdout, "changed=") {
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
	c.orchestrate(t, "bring_up", `"4"`).Expect(t, 1, "Run failed on minions: yew", "never_ready")
	c.expectDeployments(t, "4", "4", last)
}

func (c *cluster) badLastTier(t *testing.T) {
	c.breakTier(t, "replica")
	c.orchestrate(t, "bring_up", `"5"`).Expect(t, 1, "Run failed on minions: ash", "never_ready")
	c.expectDeployments(t, "5", "5", "5")
}

func (c *cluster) skippedMinion(t *testing.T) {
	// Its role is made ready, so that only its silence can fail the run.
	down := c.minions[2]
	lab.WriteFile(t, down.home+"/version", "5")
	down.Await(t, "db", readiness.Ready)
	down.daemon.Kill()

	impatient := maps.Clone(c.config)
	impatient["timeout"], impatient["gather_job_timeout"] = 1, 10
	writeYAML(t, c.dir+"/master", impatient)
	c.orchestrate(t, "rolling", `"5"`).Expect(t, 1, "States ran successfully", "db is ready on 2 of 3 nodes", "ash: no answer")
}
