package progress

import (
	"fmt"
	"slices"

	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// table lays the tallies out in at most height lines of width columns. A width of 0 is no limit.
func table(tallies []readiness.Tally, width, height int) []render.Line {
	var lines []render.Line
	for i, t := range tallies {
		room := (height - len(lines)) / (len(tallies) - i)
		if len(t.Answers) == 1 && IsLocal(t.Answers[0]) {
			lines = append(lines, localLines(t.Answers[0], width, room)...)
		} else {
			lines = append(lines, fleetLines(t, width, room)...)
		}
	}
	return lines[:min(len(lines), max(height, 0))]
}

// localLines gives the verdict and the probes, with their output if there is room for it.
func localLines(a readiness.Answer, width, room int) []render.Line {
	lines := []render.Line{{Label: Subject(a) + ": ", LabelColour: render.Bold, Text: words(a), Colour: colour(a)}}
	if a.Statement != nil {
		lines = append(lines, render.Probes(a.Statement)...)
	}
	if len(wrap(lines, width)) > room {
		lines = slices.DeleteFunc(lines, func(l render.Line) bool { return l.Hang != "" })
	}
	lines = wrap(lines, width)
	return lines[:min(len(lines), max(room, 1))]
}

// fleetLines gives each node a line if there is room, and otherwise each cause.
func fleetLines(t readiness.Tally, width, room int) []render.Line {
	lines := render.Line{Text: Summary(t), Colour: render.Bold}.Wrap(width)
	room -= len(lines)
	if room <= 0 {
		return lines
	}
	if len(t.Answers) <= room {
		var rows []row
		for i, a := range t.Answers {
			rows = append(rows, row{words: words(a), nodes: t.Answers[i : i+1]})
		}
		if each := wrap(rowLines(rows), width); len(each) <= room {
			return append(lines, each...)
		}
	}
	rows := grouped(t.Answers, words, Shape)
	for i, l := range rowLines(rows[:min(len(rows), room)]) {
		// A cause is cut only if it is the gravest, and alone too long.
		wrapped, spare := l.Wrap(width), room-min(len(rows)-1-i, 1)
		if len(wrapped) > spare && i == 0 && spare > 0 {
			wrapped = wrapped[:spare]
			wrapped[spare-1].Text += " …"
		}
		if len(wrapped) > spare {
			return append(lines, render.Line{Text: fmt.Sprintf("  and %d more nodes", countNodes(rows[i:])), Colour: render.Faint})
		}
		lines, room = append(lines, wrapped...), room-len(wrapped)
	}
	return lines
}

func rowLines(rows []row) (lines []render.Line) {
	width := 0
	for _, r := range rows {
		width = max(width, render.Columns(r.label(1)))
	}
	for _, r := range rows {
		lines = append(lines, render.Line{Label: fmt.Sprintf("  %-*s  ", min(width, 40), r.label(1)), Text: r.words, Colour: colour(r.nodes[0])})
	}
	return lines
}

func wrap(lines []render.Line, width int) (wrapped []render.Line) {
	for _, l := range lines {
		wrapped = append(wrapped, l.Wrap(width)...)
	}
	return wrapped
}

// Table prints a line for each role and each of its nodes.
func Table(p *render.Printer, tallies []readiness.Tally) {
	const unlimited = 1 << 30
	p.Print(table(tallies, p.Width, unlimited)...)
}
