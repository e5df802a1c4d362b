package board

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// kind is how a tile looks. The page has a sign, a colour and words for each.
type kind string

const (
	untrusted kind = "untrusted"
	failed    kind = "failed"
	silent    kind = "silent"
	pending   kind = "pending"
	absent    kind = "absent"
	stranded  kind = "stranded" // held for a change that failed
	held      kind = "held"
	trial     kind = "trial"
	serving   kind = "serving" // sound, but owes fresh evidence
	behind    kind = "behind"  // sound, but not on the deployment that was asked for
	unheard   kind = "unheard" // the first request is still open
	ready     kind = "ready"
)

func kindOf(a readiness.Answer) kind {
	s := a.Statement
	switch outcome := progress.OutcomeOf(a.Err); {
	case outcome == progress.Ready:
		return ready
	case outcome == progress.NotTrusted:
		return untrusted
	case outcome == progress.NoRole:
		return absent
	case !a.Heard():
		return unheard
	case a.AwaitsEvidence():
		return serving
	case outcome == progress.NoAnswer:
		return silent
	case s == nil:
		return pending
	case s.State == readiness.Failed:
		return failed
	case slices.ContainsFunc(s.Holds, func(h readiness.Hold) bool { return h.Failed }):
		return stranded
	case s.Reason == readiness.Held:
		return held
	case s.Reason == readiness.Trial:
		return trial
	case s.Serving && s.Reason == readiness.Waiting:
		return serving
	}
	return pending
}

// overview is all that the page shows until a tile is opened.
type overview struct {
	Insecure bool       `json:"insecure"`
	Roles    []roleView `json:"roles"`
}

type roleView struct {
	Name string `json:"name"` // "" for nodes that have yet to tell their roles
	Need int    `json:"need"`
	// Deployments has the one that is being rolled out first.
	Deployments []string `json:"deployments"`
	Tiles       []tile   `json:"tiles"`
}

// tile is one role on one node. Only Name and Labels outlast a node's last verified answer.
type tile struct {
	Address    string   `json:"address"`
	Name       string   `json:"name,omitempty"`
	Labels     []string `json:"labels,omitempty"`
	Kind       kind     `json:"kind"`
	Reason     string   `json:"reason,omitempty"`
	Cause      string   `json:"cause,omitempty"`
	Shape      string   `json:"shape,omitempty"`      // of the cause, to group by
	Deployment *string  `json:"deployment,omitempty"` // nil if it is not known
	LastGood   string   `json:"last_good,omitempty"`
}

func (b *Board) overview() overview {
	o := overview{Insecure: b.options.Insecure, Roles: []roleView{}}
	for _, t := range b.tallies {
		wanted := b.wanted(t)
		role := roleView{Name: t.Role, Need: t.Need, Deployments: deployments(t, wanted), Tiles: make([]tile, len(t.Answers))}
		for i, a := range t.Answers {
			role.Tiles[i] = b.tile(a, wanted)
			role.Tiles[i].Shape = progress.Shape(role.Tiles[i].Cause)
		}
		o.Roles = append(o.Roles, role)
	}
	return o
}

// wanted returns the deployment that a role should be on, or "".
func (b *Board) wanted(t readiness.Tally) string {
	id := b.options.Deployment
	isOn := func(a readiness.Answer) bool { return a.Statement != nil && a.Statement.Deployment == id }
	if t.Role != "" && (b.options.RolesNamed || slices.ContainsFunc(t.Answers, isOn)) {
		return id
	}
	return ""
}

func (b *Board) tile(a readiness.Answer, wanted string) tile {
	t := tile{Address: a.Node, Kind: kindOf(a)}
	if a.Err != nil {
		t.Cause = render.Safe(strings.TrimPrefix(strings.TrimPrefix(a.Err.Error(), "no answer: "), "not trusted: "))
	}
	if s := b.heard[subject{a.Node, a.Role}].statement; s != nil {
		t.Name, t.Labels = render.Safe(s.Node.Name), pairs(s.Node.Labels)
	}
	s := a.Statement
	if s == nil || t.Kind == silent {
		return t
	}
	t.Deployment, t.LastGood = new(render.Safe(s.Deployment)), render.Safe(s.LastGood)
	switch {
	case s.State != readiness.Ready: // its own trouble matters more than being on another deployment
		t.Reason, t.Cause = render.Safe(string(s.Reason)), render.Safe(s.Cause)
	case wanted != "" && s.Deployment != wanted:
		t.Kind = behind
	}
	return t
}

// deployments orders those of a role by when each last began on any node, the latest first.
func deployments(t readiness.Tally, wanted string) []string {
	began := map[string]time.Time{}
	for _, a := range t.Answers {
		if s := a.Statement; s != nil && kindOf(a) != silent {
			id := render.Safe(s.Deployment)
			if latest, ok := began[id]; !ok || s.BeganAt.After(latest) {
				began[id] = s.BeganAt
			}
		}
	}
	ids := []string{}
	if wanted != "" {
		ids = append(ids, wanted)
		delete(began, wanted)
	}
	latestFirst := func(x, y string) int { return cmp.Or(began[y].Compare(began[x]), strings.Compare(y, x)) }
	return append(ids, slices.SortedFunc(maps.Keys(began), latestFirst)...)
}

func pairs(m map[string]string) (list []string) {
	const most = 64 // one node cannot swell the page for all
	for _, name := range slices.Sorted(maps.Keys(m))[:min(len(m), most)] {
		list = append(list, render.Safe(name+"="+m[name]))
	}
	return list
}
