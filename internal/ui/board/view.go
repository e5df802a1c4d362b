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
		role := roleView{Name: t.Role, Need: t.Need, Deployments: b.deployments(t), Tiles: make([]tile, len(t.Answers))}
		for i, a := range t.Answers {
			role.Tiles[i] = b.tile(a)
			role.Tiles[i].Shape = progress.Shape(role.Tiles[i].Cause)
		}
		o.Roles = append(o.Roles, role)
	}
	return o
}

func (b *Board) tile(a readiness.Answer) tile {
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
	switch wanted := b.options.Deployment; {
	case s.State != readiness.Ready: // its own trouble matters more than being on another deployment
		t.Reason, t.Cause = render.Safe(string(s.Reason)), render.Safe(s.Cause)
	case wanted != "" && s.Deployment != wanted:
		t.Kind = behind
	}
	return t
}

// deployments orders those of a role by when each was first seen to run, the latest first.
func (b *Board) deployments(t readiness.Tally) []string {
	began := map[string]time.Time{}
	for _, a := range t.Answers {
		if s := a.Statement; s != nil && kindOf(a) != silent {
			id, at := render.Safe(s.Deployment), *cmp.Or(s.FirstReadyAt, &s.Since)
			if id == "" {
				at = time.Time{}
			}
			if earliest, ok := began[id]; !ok || at.Before(earliest) {
				began[id] = at
			}
		}
	}
	ids := []string{}
	if wanted := b.options.Deployment; wanted != "" && t.Role != "" {
		ids = append(ids, wanted)
		delete(began, wanted)
	}
	latestFirst := func(x, y string) int { return cmp.Or(began[y].Compare(began[x]), strings.Compare(y, x)) }
	return append(ids, slices.SortedFunc(maps.Keys(began), latestFirst)...)
}

// detail is what an opened tile shows. For a silent node, it is the last that was verified.
type detail struct {
	Tile    tile        `json:"tile"`
	ID      string      `json:"id,omitempty"`
	Verdict string      `json:"verdict,omitempty"`
	Lasting string      `json:"lasting,omitempty"`
	Serving bool        `json:"serving"`
	Leaving bool        `json:"leaving"`
	Heard   time.Time   `json:"heard,omitzero"`
	Probes  []probeView `json:"probes"`
}

// probeView has no output: that is for the control socket's users, and anyone on the host can read the board.
type probeView struct {
	Name   string   `json:"name"`
	Type   string   `json:"type"`
	Result string   `json:"result"`
	Notes  []string `json:"notes,omitempty"`
	Cause  string   `json:"cause,omitempty"`
	Values []string `json:"values,omitempty"`
}

func (b *Board) detail(a readiness.Answer) detail {
	d, h := detail{Tile: b.tile(a), Probes: []probeView{}}, b.heard[subject{a.Node, a.Role}]
	s := h.statement
	if s == nil || a.Statement == nil && d.Tile.Kind != silent {
		return d
	}
	d.ID, d.Verdict, d.Lasting = s.Node.ID, render.Verdict(s.State, s.Reason), render.Lasting(s.Since, s)
	d.Serving, d.Leaving, d.Heard = s.Serving || s.State == readiness.Ready, s.Leaving, h.at
	for _, p := range render.RootsFirst(s) {
		d.Probes = append(d.Probes, probeView{
			render.Safe(p.Name), render.Safe(p.Type), render.Safe(string(p.Result)), render.Notes(p), render.Safe(p.Cause), pairs(p.Values),
		})
	}
	return d
}

func pairs(m map[string]string) (list []string) {
	const most = 64 // one node cannot swell the page for all
	for _, name := range slices.Sorted(maps.Keys(m))[:min(len(m), most)] {
		list = append(list, render.Safe(name+"="+m[name]))
	}
	return list
}
