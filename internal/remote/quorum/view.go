package quorum

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

const maxValue = 256

// view is a cluster as one member sees it. The zero view does not pass.
type view struct {
	// trouble says why this node is not a working member.
	trouble string
	// live counts the live members, this one included. It is 0 where the system
	// does not tell.
	live int
	// atLeast is how many members must live for the system to answer as it did.
	// It stands in for live in the judgement, but is never shown as a count.
	atLeast int
	// uncounted says why live is not known.
	uncounted string
	// unchecked names a fault that this server, as it is set up, has no way to show.
	unchecked, whyUnchecked string

	clusterID string
	// names identifies the members that this node takes for its cluster, in the
	// same words on each of them.
	names []string
	// extra holds the system's own values.
	extra map[string]string
}

func majority(size int) int { return size/2 + 1 }

// judge never takes the cluster's word for its size: a node that has formed a
// cluster of its own has quorum by its own count.
func (v view) judge(size, need int) Result {
	r := Result{Outcome: readiness.Fail, Values: v.values()}
	count := fmt.Sprintf("%d of %d members", v.live, size)
	switch {
	case v.trouble != "" && v.live > 0:
		r.Cause = v.trouble + ", " + count
	case v.trouble != "":
		r.Cause = v.trouble
	case v.live >= need, v.live <= 0 && v.atLeast >= need:
		r.Outcome = readiness.Pass
	case v.live > 0:
		r.Cause, r.Absent = fmt.Sprintf("only %s, and %d are needed", count, need), true
	default:
		r.Outcome = readiness.Unknown
		r.Cause = fmt.Sprintf("cannot tell whether %d of %d members live: %s", need, size, v.uncounted)
	}
	return r
}

func (v view) values() map[string]string {
	values := map[string]string{}
	set := func(name, value string) {
		if value != "" {
			values[name] = text.Line(value, maxValue)
		}
	}
	for name, value := range v.extra {
		set(name, value)
	}
	set("cluster_id", v.clusterID)
	set("unchecked", v.unchecked)
	if v.live > 0 {
		set("members", strconv.Itoa(v.live))
	}
	if len(v.names) > 0 {
		// The halves of a split cluster keep its id, but not its members.
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", v.clusterID, slices.Sorted(slices.Values(v.names))))
		set("membership", hex.EncodeToString(sum[:8]))
	}
	return values
}
