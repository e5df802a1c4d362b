package readiness

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Goal says what must be ready, and where.
type Goal struct {
	// Roles must each be ready on Count nodes.
	Roles []string
	// Nodes are the addresses to ask; see [Client].
	Nodes []string
	// Deployment is the only one that counts. "" accepts any.
	Deployment string
	// Count is how many distinct nodes are needed. 0 means all of Nodes.
	Count int
	// Agree lists values, as PROBE.VALUE, that must be the same and not empty on
	// all nodes that count.
	Agree []string
	// MaxAge is how long before the call the evidence may have been gathered.
	// If it is 0, Wait takes only evidence from after the call, and Survey any.
	MaxAge time.Duration
	// FailFast makes Wait give up on a role that had failed before it began.
	FailFast bool
	// NoRestarts counts a node as failed if a service has restarted since its deployment
	// was first ready, though it may be ready again. A rollout asks that of the nodes behind it.
	NoRestarts bool
	// Except lists node ids that neither count nor are needed, such as one's own.
	Except []string
	// Progress, if set, is told how things stand as answers come in. Calls do
	// not overlap, and it may keep the tallies.
	Progress func([]Tally)
}

// check finds the mistakes that no source of answers could make up for.
func (g *Goal) check() error {
	if g.Count < 0 || g.MaxAge < 0 {
		return errors.New("the count and the greatest age cannot be negative")
	}
	for i, role := range g.Roles {
		if err := checkRole(role); err != nil {
			return err
		}
		if slices.Contains(g.Roles[:i], role) {
			return fmt.Errorf("the role %s is named twice", role)
		}
	}
	for _, path := range g.Agree {
		if probe, value, _ := strings.Cut(path, "."); probe == "" || value == "" {
			return fmt.Errorf("cannot agree on %q: use PROBE.VALUE, as in galera.cluster_id", path)
		}
	}
	return nil
}

func checkRole(role string) error {
	if role == "" || strings.ContainsAny(role, "/.") {
		return fmt.Errorf("%q is not the name of a role", role)
	}
	return nil
}

// checkNodes is check for a goal whose nodes are to be asked.
func (g *Goal) checkNodes(c *Client) error {
	if len(g.Nodes) == 0 {
		return errors.New("there are no nodes to ask")
	}
	if g.Count > len(g.Nodes) {
		return fmt.Errorf("a count of %d cannot be met: the list of nodes has only %d", g.Count, len(g.Nodes))
	}
	for _, node := range g.Nodes {
		if err := c.CheckNode(node); err != nil {
			return err
		}
	}
	return g.check()
}

// checkAnyRole is for the calls that take a goal without roles to mean all of them.
func (g *Goal) checkAnyRole() error {
	if len(g.Roles) == 0 && (g.Count > 0 || len(g.Agree) > 0) {
		return errors.New("name the role to count or agree on")
	}
	return nil
}

var errStale = refuse(ErrNoAnswer, "ready, but the evidence is too old")

// stale names what must run again. It gives no age, so that the words stay the
// same from one answer, and one node, to the next.
func stale(s *Statement) error {
	const most = 5
	var names []string
	for _, p := range s.Probes {
		if !p.Optional {
			names = append(names, p.Name)
		}
	}
	if len(names) > most {
		names = append(names[:most], "…")
	}
	probes := "its probes"
	if len(names) > 0 {
		probes += " (" + strings.Join(names, ", ") + ")"
	}
	return fmt.Errorf("%w; it needs the next run of %s and of any role it depends on, which can take their interval", errStale, probes)
}

// judge sets a.Err by the goal's deployment, and by the evidence having to be
// later than cutoff, unless that is zero.
func (g *Goal) judge(a Answer, cutoff time.Time) Answer {
	if a.Statement != nil {
		a.Err = a.Statement.verdict(g.Deployment)
		if g.restarted(a.Statement) && !errors.Is(a.Err, ErrFailed) {
			a.Err = refuse(ErrFailed, "a service has restarted since the role was first ready; see readyd history %s on the node. "+
				"If that was meant, have it judged afresh there: readyd begin %[1]s --deployment %s", a.Statement.Role, cmp.Or(a.Statement.Deployment, "ID"))
		}
		if a.Err == nil && !cutoff.IsZero() && !a.Evidence.After(cutoff) {
			a.Err = stale(a.Statement)
		}
	}
	return a
}

// restarted reports whether the goal is lost on a node until its next begin, for a restart.
func (g *Goal) restarted(s *Statement) bool {
	return g.NoRestarts && s != nil && s.RestartsSinceReady > 0 && (g.Deployment == "" || g.Deployment == s.Deployment)
}
