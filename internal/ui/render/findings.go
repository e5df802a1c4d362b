package render

import (
	"fmt"
	"strings"

	"github.com/readyd/readyd/readiness"
)

// FindingsOf returns the findings of all of a statement's comparisons.
func FindingsOf(s *readiness.Statement) (findings []readiness.Finding) {
	for _, probe := range s.Probes {
		findings = append(findings, probe.Findings...)
	}
	return findings
}

// Findings prints a comparison's table behind a margin, or nothing if there are no findings.
// before and after name the deployments, and may be "".
func (p *Printer) Findings(margin, before, after string, findings []readiness.Finding) {
	if len(findings) == 0 {
		return
	}
	rows := [][3]string{{"", titled("before", before), titled("after", after)}}
	for _, f := range findings {
		rows = append(rows, [3]string{Safe(f.Signal), Safe(f.Before), Safe(f.After)})
	}
	var widths [3]int
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], Columns(cell))
		}
	}
	lines := make([]Line, len(rows))
	for i, row := range rows {
		lines[i].Label = fmt.Sprintf("%s%-*s  %-*s  %-*s  ", margin, widths[0], row[0], widths[1], row[1], widths[2], row[2])
		if i == 0 {
			lines[i].LabelColour = Faint
			continue
		}
		lines[i].Text, lines[i].Colour = judgement(findings[i-1])
		lines[i].Hang = strings.Repeat(" ", len(margin)+widths[0]+2)
	}
	p.Print(lines...)
}

func titled(title, deployment string) string {
	if deployment == "" {
		return title
	}
	return title + " (" + Safe(deployment) + ")"
}

func judgement(f readiness.Finding) (string, Colour) {
	words := strings.ReplaceAll(string(f.Judgement), "_", " ")
	for _, more := range []string{f.Cause, f.Detail} {
		if more != "" {
			words += ": " + more
		}
	}
	colour := Yellow
	switch f.Judgement {
	case readiness.NoWorse:
		colour = Green
	case readiness.Worse:
		colour = Red
	case readiness.NotSeen:
		colour = Faint
	}
	return Safe(words), colour
}
