package drain

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/readiness"
)

// quota says which answers a round waits for.
type quota int

const (
	enough quota = iota
	// enoughAndBatch also waits to learn who the --with peers are, in case one is
	// listed under another address too.
	enoughAndBatch
	everyone
)

// identity tells one node from another. The same node may show its certificate in
// one statement and only its key in another, and has a new key after a renewal.
type identity struct {
	key, name string
}

func identify(s *readiness.Statement) identity { return identity{s.Node.ID, s.Identity()} }

// identifySelf is for this node's own statement, which no CA has been asked about.
func identifySelf(s *readiness.Statement) identity {
	return identity{s.Node.ID, "dns:" + strings.ToLower(s.Node.Name)}
}

func (i identity) is(other identity) bool {
	return i.key != "" && i.key == other.key || i.name != "" && i.name == other.name
}

// census judges the answers of one round at a time.
type census struct {
	plan Plan
	// batch holds the identity of each --with entry that has ever answered. It is
	// remembered because they go down.
	batch map[identity]string
	// clusters holds this node's latest cluster_id by probe. It is remembered
	// because a probe that fails tells none.
	clusters map[string]string

	self  identity
	since time.Time
	peers []Peer
}

func newCensus(plan Plan) census {
	return census{plan: plan, batch: map[identity]string{}, clusters: map[string]string{}}
}

func (c *census) begin(self *readiness.Statement, since time.Time) {
	c.self, c.since = identifySelf(self), since
	maps.Copy(c.clusters, clusterIDs(self))
	last := c.peers // a Status may still hold it
	c.peers = make([]Peer, len(c.plan.Peers))
	for i, address := range c.plan.Peers {
		p := &c.peers[i]
		*p = Peer{Address: address, Standing: Unheard, Why: "not waited for", with: slices.Contains(c.plan.With, address)}
		if last != nil && last[i].Why == thisNode {
			p.Standing, p.Why = Excluded, thisNode
		} else if p.with {
			p.Standing, p.Why = Excluded, inBatch
		}
	}
}

const (
	thisNode = "this node"
	inBatch  = "leaves with this node"
)

func (c *census) add(i int, a Answer) {
	p := &c.peers[i]
	p.answered = true
	if a.Statement == nil {
		if p.Standing != Excluded {
			p.Standing, p.Why = Blocking, a.Err.Error()
		}
		return
	}
	who := identify(a.Statement)
	if p.with {
		c.batch[who] = p.Address
		for j := range c.peers {
			if other := &c.peers[j]; other.identity.is(who) && other.Standing != Excluded {
				other.Standing, other.Why = Excluded, inBatch+", as "+p.Address
			}
		}
	}
	p.Standing, p.Why = c.judge(p, who, a)
	p.Name, p.identity = a.Statement.Node.Name, who
}

func (c *census) judge(p *Peer, who identity, a Answer) (Standing, string) {
	if who.is(c.self) {
		return Excluded, thisNode
	}
	if p.with {
		return Excluded, inBatch
	}
	for member, listed := range c.batch {
		if member.is(who) {
			return Excluded, inBatch + ", as " + listed
		}
	}
	if i := slices.IndexFunc(c.peers, func(other Peer) bool { return other.identity.is(who) }); i >= 0 {
		return Excluded, "the same node as " + c.peers[i].Address
	}
	s := a.Statement
	switch {
	case s.Leaving && s.Hold != nil:
		return Blocking, "drained, and not yet released"
	case s.Leaving:
		return Blocking, "asking to leave too"
	case s.State != readiness.Ready:
		return Blocking, verdictOf(s)
	case !c.inCluster(s):
		return Blocking, "ready, but its cluster_id is not this node's"
	case a.Evidence.Before(c.since):
		return Stale, "ready; waiting for its probes to run again"
	}
	return Counted, "ready"
}

func verdictOf(s *readiness.Statement) string {
	words := string(s.State) + " (" + string(s.Reason) + ")"
	if s.Cause != "" {
		words += ": " + s.Cause
	}
	return words
}

// inCluster compares probes of the same name, as a role may span two systems.
// Where no names match, one id in common will do.
func (c *census) inCluster(s *readiness.Statement) bool {
	known, shared := false, false
	for name, id := range clusterIDs(s) {
		if own, ok := c.clusters[name]; ok && own != id {
			return false
		}
		for _, own := range c.clusters {
			known, shared = true, shared || own == id
		}
	}
	return shared || !known
}

func clusterIDs(s *readiness.Statement) map[string]string {
	var ids map[string]string
	for _, p := range s.Probes {
		if id := p.Values["cluster_id"]; id != "" {
			if ids == nil {
				ids = map[string]string{}
			}
			ids[p.Name] = id
		}
	}
	return ids
}

func (c *census) has(q quota) bool {
	if q == everyone || c.count(Counted) < c.plan.Keep {
		return false
	}
	return q == enough || !slices.ContainsFunc(c.peers, c.isStranger)
}

// isStranger reports whether p is in the batch, and may yet say who it is.
func (c *census) isStranger(p Peer) bool {
	return p.with && !p.answered && !slices.Contains(slices.Collect(maps.Values(c.batch)), p.Address)
}

func (c *census) count(s Standing) int {
	n := 0
	for i := range c.peers {
		if c.peers[i].Standing == s {
			n++
		}
	}
	return n
}

// candidates is how many peers could count, were they all well.
func (c *census) candidates() int { return len(c.peers) - c.count(Excluded) }

func (c *census) hopeless() bool { return c.candidates() < c.plan.Keep }
