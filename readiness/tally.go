package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Tally is how one role stands across the nodes.
type Tally struct {
	Role string
	// Ready is the number of answers that count, and Need how many must.
	Ready, Need int
	// Answers are in the order of the goal's nodes.
	Answers []Answer
}

// Met reports whether the role is ready on enough nodes.
func (t Tally) Met() bool { return t.Need > 0 && t.Ready >= t.Need }

var errCloned = distrust("two running machines have this node's key; was an image cloned with its state folder and machine id?")

// tally counts answers, each of which is already judged on its own: it strikes
// out clones, repeats and dissenters. It leaves its argument alone.
func (g *Goal) tally(answers []Answer) []Tally {
	boots, cloned := map[string]string{}, map[string]bool{}
	for _, a := range answers {
		if s := a.Statement; s != nil {
			if boot, ok := boots[s.Identity()]; ok && boot != s.Node.BootID {
				cloned[s.Identity()] = true
			}
			boots[s.Identity()] = s.Node.BootID
		}
	}
	tallies, index := make([]Tally, len(g.Roles)), map[string]int{}
	for i, role := range g.Roles {
		tallies[i], index[role] = Tally{Role: role, Answers: make([]Answer, 0, len(g.Nodes))}, i
	}
	for _, a := range answers {
		i, ok := index[a.Role]
		if !ok {
			i, index[a.Role] = len(tallies), len(tallies)
			tallies = append(tallies, Tally{Role: a.Role})
		}
		switch s := a.Statement; {
		case s != nil && cloned[s.Identity()]:
			a.Statement, a.Err = nil, errCloned
		case s != nil && slices.Contains(g.Except, s.Node.ID):
			continue
		}
		tallies[i].Answers = append(tallies[i].Answers, a)
	}
	for i := range tallies {
		t := &tallies[i]
		excludeRepeats(t.Answers)
		g.excludeDisagreeing(t.Answers)
		t.Need = cmp.Or(g.Count, max(len(t.Answers), 1))
		for _, a := range t.Answers {
			if a.Err == nil {
				t.Ready++
			}
		}
	}
	return tallies
}

// excludeRepeats lets only a node's latest answer count, and only once.
func excludeRepeats(answers []Answer) {
	// A key that is trusted both on its own and through a certificate is one node.
	certified := map[string]string{}
	for _, a := range answers {
		if s := a.Statement; s != nil && s.certName != "" {
			certified[s.Node.ID] = s.Identity()
		}
	}
	node := func(s *Statement) string { return cmp.Or(certified[s.Identity()], s.Identity()) }
	latest := map[string]*Answer{}
	for i := range answers {
		a := &answers[i]
		if a.Statement == nil {
			continue
		}
		best := latest[node(a.Statement)]
		if best == nil || a.Statement.Sequence > best.Statement.Sequence ||
			a.Statement.Sequence == best.Statement.Sequence && best.Err != nil && a.Err == nil {
			latest[node(a.Statement)] = a
		}
	}
	for i := range answers {
		if a := &answers[i]; a.Err == nil {
			if best := latest[node(a.Statement)]; best != a {
				a.Err = refuse(ErrPending, "is the same node as %s, and counts once", best.Node)
			}
		}
	}
}

// excludeDisagreeing leaves the largest group that has the same values.
func (g *Goal) excludeDisagreeing(answers []Answer) {
	if len(g.Agree) == 0 {
		return
	}
	views, votes, leading := make([]string, len(answers)), map[string]int{}, ""
	for i := range answers {
		if a := &answers[i]; a.Err == nil {
			views[i], a.Err = agreed(a.Statement, g.Agree)
			if a.Err == nil {
				votes[views[i]]++
				if votes[views[i]] > votes[leading] {
					leading = views[i]
				}
			}
		}
	}
	for i := range answers {
		if a := &answers[i]; a.Err == nil && views[i] != leading {
			a.Err = refuse(ErrPending, "disagrees: it has %s, but %s has %s", views[i], answers[slices.Index(views, leading)].Node, leading)
		}
	}
}

func agreed(s *Statement, paths []string) (string, error) {
	var values []string
	for _, path := range paths {
		probe, name, _ := strings.Cut(path, ".")
		i := slices.IndexFunc(s.Probes, func(p Probe) bool { return p.Name == probe })
		if i < 0 || s.Probes[i].Values[name] == "" {
			return "", refuse(ErrPending, "ready, but has no value %s to agree on", path)
		}
		values = append(values, fmt.Sprintf("%s=%q", path, s.Probes[i].Values[name]))
	}
	return strings.Join(values, " "), nil
}

func allMet(tallies []Tally) bool {
	return len(tallies) > 0 && !slices.ContainsFunc(tallies, func(t Tally) bool { return !t.Met() })
}

// outcome is nil if every role is ready on enough nodes. Otherwise it tells of
// the gravest answer among the roles that are not.
func outcome(tallies []Tally) error {
	if allMet(tallies) {
		return nil
	}
	var worst Answer
	for _, t := range tallies {
		for _, a := range t.Answers {
			if !t.Met() && severity(a.Err) > severity(worst.Err) {
				worst = a
			}
		}
	}
	switch _, local := controlSocket(worst.Node); {
	case worst.Err == nil:
		return refuse(ErrPending, "too few nodes are ready")
	case local:
		return fmt.Errorf("%s: %w", cmp.Or(worst.Role, "the agent"), worst.Err)
	case worst.Role == "":
		return fmt.Errorf("%s: %w", worst.Node, worst.Err)
	}
	return fmt.Errorf("%s on %s: %w", worst.Role, worst.Node, worst.Err)
}
