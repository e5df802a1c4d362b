// Package progress shows people how a wait or a survey of nodes stands.
package progress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// Outcome is the kind of an answer. The graver, the greater.
type Outcome int

// The outcomes.
const (
	Ready Outcome = iota
	NoRole
	Pending
	NoAnswer
	Failed
	NotTrusted
)

// OutcomeOf classifies an error from the readiness package.
func OutcomeOf(err error) Outcome {
	switch {
	case err == nil:
		return Ready
	case errors.Is(err, readiness.ErrNotTrusted):
		return NotTrusted
	case errors.Is(err, readiness.ErrFailed):
		return Failed
	case errors.Is(err, readiness.ErrPending):
		return Pending
	case errors.Is(err, readiness.ErrNoRole):
		return NoRole
	}
	return NoAnswer
}

// String returns the outcome's name in JSON.
func (o Outcome) String() string {
	return [...]string{"ready", "no_role", "pending", "no_answer", "failed", "not_trusted"}[o]
}

func (o Outcome) words() string {
	return [...]string{"ready", "without the role", "pending", "with no fresh answer", "failed", "not trusted"}[o]
}

// AllNodes stands in for the node in an answer about a whole feed. No address has a space.
const AllNodes = "all nodes"

// Local stands in for the node in an answer about this host. A control socket's address starts with it.
const Local = "unix:/"

// IsLocal reports whether an answer is the local agent's.
func IsLocal(a readiness.Answer) bool { return strings.HasPrefix(a.Node, Local) }

// nodeLabel names the node behind an answer: its address, and its own name if that says more.
func nodeLabel(a readiness.Answer) string {
	if s := a.Statement; s != nil && s.Node.Name != "" && !strings.Contains(a.Node, s.Node.Name) {
		return text.Line(a.Node, 300) + " (" + text.Cut(render.Safe(s.Node.Name), 80) + ")"
	}
	return text.Line(a.Node, 300)
}

// Subject names the role and, unless it is the local one, the node.
func Subject(a readiness.Answer) string {
	switch {
	case IsLocal(a):
		return cmp.Or(a.Role, "the agent")
	case a.Role == "":
		return nodeLabel(a)
	}
	return render.Safe(a.Role) + " on " + nodeLabel(a)
}

// words says how one answer stands. A node that is sound does not read like one that is down.
func words(a readiness.Answer) string {
	s := a.Statement
	switch {
	case a.Err == nil && s != nil && s.Deployment != "":
		return "ready, deployment " + render.Safe(s.Deployment)
	case a.Err == nil:
		return "ready"
	case a.AwaitsEvidence() && s.State == readiness.Ready:
		return "ready earlier; awaiting fresh evidence from its next probe run"
	case servingMeanwhile(a):
		return "serving, " + render.Safe(a.Err.Error())
	}
	return Obstacle(a)
}

// Obstacle says in full why an answer does not count.
func Obstacle(a readiness.Answer) string {
	why := render.Safe(a.Err.Error())
	if s := a.Statement; s != nil && s.LastGood != "" && OutcomeOf(a.Err) == Failed {
		why += "; last good deployment: " + render.Safe(s.LastGood)
	}
	return why
}

// servingMeanwhile reports whether all that keeps an answer from counting is a wait during which the role serves.
func servingMeanwhile(a readiness.Answer) bool {
	s := a.Statement
	return a.AwaitsEvidence() || s != nil && s.Reason == readiness.Trial && a.Err != nil &&
		strings.HasPrefix(a.Err.Error(), render.Verdict(s.State, s.Reason))
}

func colour(a readiness.Answer) render.Colour {
	switch outcome := OutcomeOf(a.Err); {
	case outcome == Ready:
		return render.Green
	case outcome == Failed, outcome == NotTrusted:
		return render.Red
	case servingMeanwhile(a):
		return render.Cyan
	}
	return render.Yellow
}

// Summary counts a role's nodes by outcome, on one line.
func Summary(t readiness.Tally) string {
	var counts [NotTrusted + 1]int
	var awaited, onTrial int
	for _, a := range t.Answers {
		switch {
		case a.AwaitsEvidence():
			awaited++
		case servingMeanwhile(a):
			onTrial++
		default:
			counts[OutcomeOf(a.Err)]++
		}
	}
	line := fmt.Sprintf("%s: %d of %d ready", cmp.Or(render.Safe(t.Role), "roles unknown"), t.Ready, max(t.Need, len(t.Answers)))
	if t.Need < len(t.Answers) {
		line += fmt.Sprintf(" (%d needed)", t.Need)
	}
	if len(t.Answers) == 1 && t.Answers[0].Node == AllNodes {
		return line
	}
	for o := NotTrusted; o > Ready; o-- {
		if counts[o] > 0 {
			line += fmt.Sprintf(", %d %s", counts[o], o.words())
		}
	}
	if onTrial > 0 {
		line += fmt.Sprintf(", %d on trial", onTrial)
	}
	if awaited > 0 {
		line += fmt.Sprintf(", %d awaiting fresh evidence", awaited)
	}
	if missing := t.Need - len(t.Answers); missing > 0 {
		line += fmt.Sprintf(", %d not heard of", missing)
	}
	return line
}

// row is one or more nodes that say the same.
type row struct {
	outcome Outcome
	words   string
	nodes   []readiness.Answer
	alike   bool // the words are the first node's, and others differ in a figure
}

func (r row) label(most int) string {
	var names []string
	for _, a := range r.nodes[:min(most, len(r.nodes))] {
		names = append(names, nodeLabel(a))
	}
	if more := len(r.nodes) - most; more > 0 && r.alike {
		return fmt.Sprintf("%s and %d alike", strings.Join(names, ", "), more)
	} else if more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// grouped merges the answers whose words have the same key, and puts the gravest first.
func grouped(answers []readiness.Answer, words func(readiness.Answer) string, key func(string) string) []row {
	var rows []row
	index := map[string]int{}
	for _, a := range answers {
		w := words(a)
		i, ok := index[key(w)]
		if !ok {
			i, index[key(w)] = len(rows), len(rows)
			rows = append(rows, row{outcome: OutcomeOf(a.Err), words: w})
		}
		rows[i].nodes, rows[i].alike = append(rows[i].nodes, a), rows[i].alike || w != rows[i].words
	}
	gravity := func(r row) Outcome {
		if servingMeanwhile(r.nodes[0]) {
			return NoRole // the mildest that is not ready
		}
		return r.outcome
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(gravity(b), gravity(a)) })
	return rows
}

// Obstacles says which nodes, probes and causes keep the roles from being met.
func Obstacles(tallies []readiness.Tally) []string {
	const mostRows, mostNames = 20, 10
	var lines []string
	for _, t := range tallies {
		if t.Met() {
			continue
		}
		if len(t.Answers) == 1 && IsLocal(t.Answers[0]) {
			lines = append(lines, t.Role+": "+Obstacle(t.Answers[0]))
			continue
		}
		lines = append(lines, Summary(t))
		rows := grouped(slices.DeleteFunc(slices.Clone(t.Answers), func(a readiness.Answer) bool { return a.Err == nil }), Obstacle, strings.Clone)
		for _, r := range rows[:min(mostRows, len(rows))] {
			lines = append(lines, "  "+r.label(mostNames)+": "+r.words)
		}
		if len(rows) > mostRows {
			lines = append(lines, fmt.Sprintf("  and %d more nodes; --json lists them all", countNodes(rows[mostRows:])))
		}
	}
	return lines
}

func countNodes(rows []row) (n int) {
	for _, r := range rows {
		n += len(r.nodes)
	}
	return n
}
