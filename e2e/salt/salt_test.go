//go:build e2e

package salt_test

import (
	"testing"
)

// The steps share one cluster, and each starts where the last one ended.
func TestSalt(t *testing.T) { eachVersion(t, clusterSteps) }

func clusterSteps(t *testing.T, v version) {
	c := startCluster(t, v)
	// Each run costs seconds, so the oldest Salt gets one of each kind.
	const both, newestOnly = true, false
	for _, s := range []struct {
		name     string
		run      func(*testing.T)
		onOldest bool
	}{
		{"test=True, or an id that is a number, changes nothing", c.dryRun, newestOnly},
		{"bring-up goes tier by tier", c.bringUp, both},
		{"a second run changes nothing", c.secondRun, newestOnly},
		{"the grain has the node's id and key", c.grain, both},
		{"--trust takes what readyd.identity returns", c.identities, both},
		{"configuration", c.configuration, newestOnly},
		{"states", c.states, newestOnly},
		{"a rolling update drains each node", c.rolling, newestOnly},
		{"a bad release stops a batch at its first node", c.badBatch, newestOnly},
		{"bring-up stops at the tier that fails", c.badTier, newestOnly},
		{"bring-up fails if its batch does", c.badLastTier, both},
		{"a rolling fix starts with the broken node", c.rollingFix, both},
		{"the beacon tells of transitions, and never blocks", c.beacon, both},
		{"wrong targets change nothing, and a pool is held", c.refusals, newestOnly},
		{"a silent minion stops the run, and a deleted one is trusted no more", c.destroyedMinion, both},
		{"no secret is logged", c.logs, both},
	} {
		if (s.onOldest || v == newest) && !t.Run(s.name, s.run) {
			return
		}
	}
}
