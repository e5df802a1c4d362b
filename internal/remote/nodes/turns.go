package nodes

import (
	"slices"

	"github.com/readyd/readyd/readiness"
)

// Standing is how a node stands before a rollout. The rollout takes them in this order.
type Standing int

const (
	// Current is on the deployment already, however it fares.
	Current Standing = iota
	// Broken is not ready. It goes early, since no sound node can be spared meanwhile.
	Broken
	// Ready is ready on another deployment.
	Ready
	// Held cannot become ready until somebody lifts a hold that no deploy would.
	Held
)

func (s Standing) String() string { return [...]string{"current", "broken", "ready", "held"}[s] }

// Turn is one node's place in a rollout.
type Turn struct {
	Entry    string
	Standing Standing
}

// Turns orders the nodes for a rollout of a deployment. Each answer must have a statement.
func Turns(answers []readiness.Answer, deployment string) []Turn {
	turns := make([]Turn, len(answers))
	for i, a := range answers {
		turns[i] = Turn{a.Node, standing(a.Statement, deployment)}
	}
	slices.SortStableFunc(turns, func(a, b Turn) int { return int(a.Standing - b.Standing) })
	return turns
}

func standing(s *readiness.Statement, deployment string) Standing {
	switch {
	case IsHeld(s):
		return Held
	case deployment != "" && s.Deployment == deployment && len(s.Holds) == 0:
		return Current
	case s.State != readiness.Ready:
		return Broken
	}
	return Ready
}

// IsHeld reports whether a node has a hold that no deploy would lift. A deploy's
// own is of a change that was left half done, and the next deploy takes it over.
func IsHeld(s *readiness.Statement) bool {
	return slices.ContainsFunc(s.Holds, func(h readiness.Hold) bool { return h.By != "deploy" })
}

// Host returns the machine to log in to for an entry: that of its address or, behind a reverse proxy, its name.
func Host(entry string) string {
	name, _ := readiness.SplitNode(entry)
	u, err := readiness.ParseNode(entry)
	if err != nil || name != "" && u.Path != "" {
		return name
	}
	return u.Hostname()
}
