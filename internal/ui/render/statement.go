package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

// StatementColour is calm for a role that is not ready, but serving.
func StatementColour(s *readiness.Statement) Colour {
	switch {
	case s.State == readiness.Ready:
		return Green
	case s.State == readiness.Failed:
		return Red
	case s.Serving:
		return Cyan
	}
	return Yellow
}

// Verdict words a state and its reason, as in "failed (regressed)".
func Verdict(state readiness.State, reason readiness.Reason) string {
	if reason == "" {
		return Safe(string(state))
	}
	return Safe(fmt.Sprintf("%s (%s)", state, reason))
}

// Statement prints a verdict and its probes. title is usually the role's name.
func (p *Printer) Statement(title string, s *readiness.Statement) {
	verdict := Verdict(s.State, s.Reason)
	if d := Lasting(s.Since, s); d != "" {
		verdict += " for " + d
	}
	if s.Serving && s.State != readiness.Ready {
		verdict += ", serving"
	}
	if s.Leaving {
		verdict += ", leaving"
	}
	if s.Deployment != "" {
		verdict += ", deployment " + Safe(s.Deployment)
	}
	p.Print(Line{Label: Safe(title) + ": ", LabelColour: Bold, Text: verdict, Colour: StatementColour(s)})
	if s.Cause != "" && !probesTellCause(s) {
		p.Print(Line{Label: "  ", Text: Safe(s.Cause)})
	}
	p.Print(Probes(s)...)
	p.Findings("  ", s.LastGood, s.Deployment, FindingsOf(s))
	if s.State == readiness.Failed && s.LastGood != "" {
		p.Print(Line{Label: "  ", Text: "last good deployment: " + Safe(s.LastGood), Colour: Bold})
	}
}

func probesTellCause(s *readiness.Statement) bool {
	cause, _, _ := strings.Cut(s.Cause, " (also not passing: ")
	return slices.ContainsFunc(s.Probes, func(p readiness.Probe) bool { return cause == "probe "+p.Name+": "+p.Cause })
}

// Probes gives a line for each probe, root causes first, each followed by its output.
func Probes(s *readiness.Statement) (lines []Line) {
	var nameWidth, typeWidth, resultWidth int
	for _, probe := range s.Probes {
		nameWidth, typeWidth = max(nameWidth, len(Safe(probe.Name))), max(typeWidth, len(Safe(probe.Type)))
		resultWidth = max(resultWidth, len(Safe(string(probe.Result))))
	}
	for _, probe := range RootsFirst(s) {
		label := fmt.Sprintf("  %-*s  %-*s  %-*s  ", resultWidth, Safe(string(probe.Result)), nameWidth, Safe(probe.Name), typeWidth, Safe(probe.Type))
		lines = append(lines, Line{Label: label, LabelColour: probeColour(probe, s), Text: remarks(probe, s)})
		lines = append(lines, Output("      | ", probe.Output)...)
	}
	return lines
}

// Troubles is Probes for a reader who is told the statement's cause anyway, and is shown its findings.
// It leaves out what they say, and the probes that pass with no output.
func Troubles(s *readiness.Statement) []Line {
	brief := *s
	brief.Probes = nil
	for _, probe := range s.Probes {
		if strings.Contains(s.Cause, "probe "+probe.Name+": "+probe.Cause) {
			probe.Cause = ""
		}
		notYetRun := probe.Phase == "trial" && probe.Result == readiness.Unknown && probe.Output == ""
		if len(probe.Findings) == 0 && !notYetRun && (probe.Result != readiness.Pass || probe.Output != "") {
			brief.Probes = append(brief.Probes, probe)
		}
	}
	return Probes(&brief)
}

func probeColour(probe readiness.Probe, s *readiness.Statement) Colour {
	switch {
	case probe.Result == readiness.Pass:
		return Green
	case probe.Result == readiness.Fail && !probe.Optional && s.State != readiness.Ready:
		return Red
	case probe.Result == readiness.Unknown && s.Serving:
		return Cyan
	}
	return Yellow
}

// RootsFirst returns the probes in the order in which to read them: the one that
// the cause names, then a unit or process before the probes that it breaks.
func RootsFirst(s *readiness.Statement) []readiness.Probe {
	rank := func(p readiness.Probe) int {
		runs, passes := p.Type == "service" || p.Type == "process", p.Result == readiness.Pass
		switch {
		case strings.HasPrefix(s.Cause, "probe "+p.Name+":"):
			return 0
		case p.Optional:
			return 5
		case runs && !passes:
			return 1
		case runs && p.Output != "": // it has just restarted
			return 2
		case p.Result == readiness.Fail:
			return 3
		case !passes:
			return 4
		}
		return 5
	}
	var ordered []readiness.Probe
	for r := range 6 {
		for _, p := range s.Probes {
			if rank(p) == r {
				ordered = append(ordered, p)
			}
		}
	}
	return ordered
}

// Notes says when a probe does not always count.
func Notes(probe readiness.Probe) (notes []string) {
	if probe.Optional {
		notes = append(notes, "optional")
	}
	if probe.Phase != "" {
		notes = append(notes, Safe(probe.Phase)+" phase")
	}
	return notes
}

func remarks(probe readiness.Probe, s *readiness.Statement) string {
	var parts []string
	if notes := Notes(probe); notes != nil {
		parts = append(parts, "("+strings.Join(notes, ", ")+")")
	}
	if probe.Cause != "" {
		parts = append(parts, Safe(probe.Cause))
	}
	if d := Lasting(probe.Since, s); d != "" {
		parts = append(parts, "(for "+d+")")
	}
	values := Values(probe)
	if probe.Cause != "" && len(values) > 0 { // or they would read as the end of the cause
		values = []string{"[" + strings.Join(values, " ") + "]"}
	}
	return strings.Join(append(parts, values...), " ")
}

// Values returns a probe's values as name=value, in order.
func Values(probe readiness.Probe) (values []string) {
	for _, name := range slices.Sorted(maps.Keys(probe.Values)) {
		values = append(values, Safe(name+"="+probe.Values[name]))
	}
	return values
}

// Lasting words the time from since to the statement, or is empty under a second.
// It measures on the node's own clock, so that skew does not show.
func Lasting(since time.Time, s *readiness.Statement) string {
	d := s.IssuedAt.Sub(since)
	if since.IsZero() || d < time.Second {
		return ""
	}
	return text.Duration(d.Truncate(time.Second))
}
