package probe

import (
	"context"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/quorum"
)

// clusterMember passes while this node is a working member of a cluster that
// has enough live members.
type clusterMember struct{ cluster *quorum.Cluster }

func newQuorum(t *config.Table, _ *Host) checker { return clusterMember{quorum.New(t)} }

func (m clusterMember) check(ctx context.Context, _ Input) Result {
	r := m.cluster.Check(ctx)
	return Result{Outcome: r.Outcome, Cause: r.Cause, Output: r.Output, Values: r.Values}
}

func (clusterMember) costly() bool { return true }

func (m clusterMember) size() int { return m.cluster.Size() }
