package board

import (
	"time"

	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// detail is what an opened tile shows. For a silent node, it is the last that was verified.
type detail struct {
	Tile       tile        `json:"tile"`
	Role       string      `json:"role"`
	Deployment string      `json:"deployment,omitempty"`
	ID         string      `json:"id,omitempty"`
	Verdict    string      `json:"verdict,omitempty"`
	Lasting    string      `json:"lasting,omitempty"`
	Serving    bool        `json:"serving"`
	Leaving    bool        `json:"leaving"`
	Heard      time.Time   `json:"heard,omitzero"`
	Probes     []probeView `json:"probes"`
}

// probeView has no output: that is for the control socket's users, and anyone on the host can read the board.
type probeView struct {
	Name   string   `json:"name"`
	Type   string   `json:"type"`
	Result string   `json:"result"`
	Notes  []string `json:"notes,omitempty"`
	Cause  string   `json:"cause,omitempty"`
	Values []string `json:"values,omitempty"`
	// Findings is the table of a comparison, without the log lines and paths behind it.
	Findings []readiness.Finding `json:"findings,omitempty"`
}

func (b *Board) detail(a readiness.Answer, wanted string) detail {
	d, h := detail{Tile: b.tile(a, wanted), Role: render.Safe(a.Role), Probes: []probeView{}}, b.heard[subject{a.Node, a.Role}]
	s := h.statement
	if s == nil || a.Statement == nil && d.Tile.Kind != silent {
		return d
	}
	d.ID, d.Verdict, d.Lasting = s.Node.ID, render.Verdict(s.State, s.Reason), render.Lasting(s.Since, s)
	d.Serving, d.Leaving, d.Heard = s.Serving, s.Leaving, h.at
	d.Deployment = render.Safe(s.Deployment)
	for _, p := range render.RootsFirst(s) {
		d.Probes = append(d.Probes, probeView{
			Name: render.Safe(p.Name), Type: render.Safe(p.Type), Result: render.Safe(string(p.Result)),
			Notes: render.Notes(p), Cause: render.Safe(p.Cause), Values: pairs(p.Values), Findings: published(p.Findings),
		})
	}
	return d
}

func published(findings []readiness.Finding) (rows []readiness.Finding) {
	for _, f := range findings {
		rows = append(rows, readiness.Finding{
			Signal: render.Safe(f.Signal), Before: render.Safe(f.Before), After: render.Safe(f.After),
			Judgement: readiness.Judgement(render.Safe(string(f.Judgement))), Cause: render.Safe(f.Cause),
		})
	}
	return rows
}
