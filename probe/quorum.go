package probe

import (
	"context"

	"github.com/readyd/readyd/internal/remote/quorum"
)

// clusterMember passes while this node is a working member of a cluster that
// has enough live members.
type clusterMember struct{ cluster *quorum.Cluster }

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
