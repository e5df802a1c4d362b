package probe

import (
	"context"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/quorum"
)

// clusterMember passes while this node is a working member of a cluster that
// has enough live members.
type clusterMember struct{ cluster *quorum.Cluster }

func quorumHelp() config.Help {
	return config.Help{
		About: "This node is a working member of a large enough cluster.",
		Example: `system = "etcd"
size = 3`,
		Keys: map[string]string{
			"system":                 "The kind of cluster.",
			"size":                   "How many members the cluster should have; more than that is no failure.",
			"min":                    "How many must live, this one included; it never overrides the system's own loss of quorum.",
			"address":                "This node's own member, never a load balancer; for etcd, RabbitMQ and Patroni it may be a URL.",
			"master":                 "The name under which Sentinel monitors the master.",
			"waive":                  "A fault that may go unchecked where the server cannot show it: `partitions` for RabbitMQ, `replication` for Patroni.",
			"allow_donor":            "Also pass as a donor or while desynced, which is safe only if the transfer method leaves the donor writable.",
			"min_weight":             "Also require this much `pc.weight` in the Primary component.",
			"allow_standby":          "Also pass on standby.",
			"allow_archive_recovery": "Also pass and count a member that is in archive recovery, even if nothing arrives.",
		},
		Defaults: map[string]string{
			"min":     "`size`/2 + 1",
			"master":  "required for Sentinel",
			"address": "127.0.0.1 and the system's port",
		},
	}
}

func newQuorum(k *Keys) Checker {
	cluster := quorum.New(k.Table)
	k.Declare(Traits{Address: cluster.Address(), Script: cluster.Address() == ""})
	k.RetrySlowly()
	return clusterMember{cluster}
}

func (m clusterMember) Check(ctx context.Context, _ Input) Result {
	seen := m.cluster.Check(ctx)
	r := Result{Outcome: seen.Outcome, Cause: seen.Cause, Output: seen.Output, Values: seen.Values, clearNo: seen.Absent}
	if seen.Starved {
		r.Gap = CouldNotLook
	}
	return r
}

func (m clusterMember) size() int { return m.cluster.Size() }
