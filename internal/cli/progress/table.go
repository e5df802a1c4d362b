package progress

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/readyd/readyd/internal/cli/render"
	"github.com/readyd/readyd/readiness"
)

// line is text in a colour, after a plain label.
type line struct {
	label, text string
	colour      render.Colour
}

// table lays the tallies out in at most height lines.
func table(tallies []readiness.Tally, height int) []line {
	var lines []line
	for i, t := range tallies {
		room := (height - len(lines)) / (len(tallies) - i)
		if len(t.Answers) == 1 && IsLocal(t.Answers[0]) {
			lines = append(lines, localLines(t.Answers[0], room)...)
		} else {
			lines = append(lines, fleetLines(t, room)...)
		}
	}
	return lines[:min(len(lines), max(height, 0))]
}

func localLines(a readiness.Answer, room int) []line {
	lines := []line{{a.Role + ": ", words(a), OutcomeOf(a.Err).colour()}}
	if a.Statement == nil {
		return lines
	}
	var probes bytes.Buffer
	render.New(&probes).Probes(a.Statement)
	for text := range strings.Lines(probes.String()) {
		if len(lines) < room {
			lines = append(lines, line{label: strings.TrimSuffix(text, "\n")})
		}
	}
	return lines
}

// fleetLines gives each node a line if there is room, and otherwise each cause.
func fleetLines(t readiness.Tally, room int) []line {
	lines := []line{{text: Summary(t), colour: render.Bold}}
	var rows, hidden []row
	if room--; len(t.Answers) <= room {
		for i, a := range t.Answers {
			rows = append(rows, row{OutcomeOf(a.Err), words(a), t.Answers[i : i+1]})
		}
	} else if room <= 0 {
		return lines
	} else if rows = grouped(t.Answers); len(rows) > room {
		rows, hidden = rows[:room-1], rows[room-1:]
	}
	width := 0
	for _, r := range rows {
		width = max(width, utf8.RuneCountInString(r.label(1)))
	}
	for _, r := range rows {
		lines = append(lines, line{fmt.Sprintf("  %-*s  ", min(width, 40), r.label(1)), r.words, r.outcome.colour()})
	}
	if hidden != nil {
		lines = append(lines, line{text: fmt.Sprintf("  and %d more nodes", countNodes(hidden)), colour: render.Faint})
	}
	return lines
}

// paint cuts the line to width columns, since one that wraps would not be redrawn.
func (l line) paint(p *render.Printer, width int) string {
	label, used := clip(l.label, width)
	text, _ := clip(l.text, width-used)
	return label + p.Paint(l.colour, text)
}

func clip(s string, width int) (clipped string, used int) {
	fits := 0 // the bytes that leave a column for the mark
	for i, r := range s {
		if used < width {
			fits = i
		}
		// From here on a character may be two columns wide; to assume so errs on the short side.
		if used++; r >= 0x2E80 {
			used++
		}
		if used > width && width > 0 {
			return s[:fits] + "…", width
		}
	}
	if width <= 0 {
		return "", 0
	}
	return s, used
}

// Table prints a line for each role and each of its nodes.
func Table(p *render.Printer, tallies []readiness.Tally) {
	const unlimited = 1 << 30
	for _, l := range table(tallies, unlimited) {
		fmt.Fprintln(p, l.paint(p, unlimited))
	}
}
