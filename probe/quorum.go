package probe

import (
	"context"

	"github.com/readyd/readyd/internal/quorum"
)

// clusterMember passes while this node is a working member of a cluster that
// has enough live members.
type clusterMember struct{ cluster *quorum.Cluster }

func newQuorum(t *Keys) Checker { return clusterMember{quorum.New(t.Table)} }

func (m clusterMember) Check(ctx context.Context, _ Input) Result {
	r := m.cluster.Check(ctx)
	return Result{Outcome: r.Outcome, Cause: r.Cause, Output: r.Output, Values: r.Values, clearNo: true}
}

func (clusterMember) costly() bool { return true }

func (m clusterMember) size() int { return m.cluster.Size() }
