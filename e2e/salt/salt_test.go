//go:build e2e

package salt_test

import (
	"testing"
)

// The steps share one cluster, and each starts where the last one ended.
func TestSalt(t *testing.T) { eachVersion(t, clusterSteps) }

func clusterSteps(t *testing.T, v version) {
	c := startCluster(t, v)
	for _, s := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"test=True, or an id that is a number, changes nothing", c.dryRun},
		{"bring-up goes tier by tier", c.bringUp},
		{"a second run changes nothing", c.secondRun},
		{"the grain has the node's id and key", c.grain},
		{"--trust takes what readyd.identity returns", c.identities},
		{"configuration", c.configuration},
		{"states", c.states},
		{"a bad release stops a batch at its first node", c.badBatch},
		{"a rolling fix starts with the broken node, and drains each", c.rollingFix},
		{"a master that dies after its gate stops the rest, and is taken back", c.lateDeath},
		{"a crash stops the rest, and a later run goes on", c.lateCrash},
		{"the beacon tells of transitions, and never blocks", c.beacon},
		{"wrong targets change nothing, and one node is rolled alone", c.refusals},
		{"a silent minion stops the run, and a deleted one is trusted no more", c.destroyedMinion},
		{"no secret is logged", c.logs},
	} {
		if !t.Run(s.name, s.run) {
			return
		}
	}
}
