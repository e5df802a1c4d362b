package render

import (
	"fmt"
	"strings"
	"unicode"
)

// Line is text in a colour, after a label in another. Both must be safe to print.
type Line struct {
	Label, Text         string
	LabelColour, Colour Colour
	// Hang starts the lines that the text runs on to. If it is empty, they start
	// under the text, or a little to the right of a long label's start.
	Hang string
}

// Wrap breaks the line between words, so that it fits width columns. 0 is no limit.
func (l Line) Wrap(width int) []Line {
	if width <= 0 || Columns(l.Label+l.Text) <= width {
		return []Line{l}
	}
	hang := l.Hang
	if hang == "" {
		indent := Columns(l.Label)
		if indent == 0 || indent > width*2/5 {
			indent = len(l.Label+l.Text) - len(strings.TrimLeft(l.Label+l.Text, " ")) + 4
		}
		hang = strings.Repeat(" ", indent)
	}
	if Columns(hang) > width/2 {
		hang = ""
	}
	var lines []Line
	label, rest := l.Label, l.Text
	for Columns(label) > width {
		head, tail := breakAt(label, width)
		lines, label = append(lines, Line{Label: head, LabelColour: l.LabelColour}), tail
	}
	if rest == "" {
		return append(lines, Line{Label: label, LabelColour: l.LabelColour})
	}
	for ; rest != ""; label = hang {
		head, room := "", width-Columns(label)
		// What fits on a line of its own is not split after a long label.
		if needs := Columns(rest); needs <= room || room >= width-Columns(hang) || needs > width-Columns(hang) && room >= max(width/3, 2) {
			head, rest = breakAt(rest, room)
		}
		lines = append(lines, Line{Label: label, Text: head, LabelColour: l.LabelColour, Colour: l.Colour})
	}
	return lines
}

// breakAt takes what fits in width columns, and at least one character. It splits a word only if it must.
func breakAt(s string, width int) (head, rest string) {
	used, space, inText := 0, 0, false
	for i, r := range s {
		if r == ' ' && inText {
			space = i
		}
		inText = inText || r != ' '
		used += runeColumns(r)
		if used <= width || i == 0 {
			continue
		}
		if space > 0 {
			i = space
		}
		return strings.TrimRight(s[:i], " "), strings.TrimLeft(s[i:], " ")
	}
	return strings.TrimRight(s, " "), ""
}

// Clip cuts the line to width columns, and marks the cut.
func (l Line) Clip(width int) Line {
	if Columns(l.Label+l.Text) <= width {
		return l
	}
	if room := width - Columns(l.Label); room > 0 {
		l.Text = clip(l.Text, room)
	} else {
		l.Label, l.Text = clip(l.Label, width), ""
	}
	return l
}

func clip(s string, width int) string {
	if width <= 0 {
		return ""
	}
	for i, r := range s {
		width -= runeColumns(r)
		if width < 1 {
			return s[:i] + "…"
		}
	}
	return s + "…"
}

// Columns is the most that s can take on a screen.
func Columns(s string) (n int) {
	for _, r := range s {
		n += runeColumns(r)
	}
	return n
}

// runeColumns takes all that may be two columns wide to be so, which errs on the short side.
func runeColumns(r rune) int {
	if r >= 0x2E80 || r >= 0x1100 && unicode.In(r, unicode.Hangul, unicode.So) {
		return 2
	}
	return 1
}

// Format returns the line in its colours, with no line end.
func (p *Printer) Format(l Line) string {
	if l.Text == "" {
		l.Label = strings.TrimRight(l.Label, " ")
	}
	return p.Paint(l.LabelColour, l.Label) + p.Paint(l.Colour, l.Text)
}

// Print writes lines, wrapped to the printer's width.
func (p *Printer) Print(lines ...Line) {
	var out strings.Builder
	for _, long := range lines {
		for _, l := range long.Wrap(p.Width) {
			out.WriteString(p.Format(l) + "\n")
		}
	}
	fmt.Fprint(p, out.String())
}

// Say writes a message of one or more lines, wrapped to the printer's width.
func (p *Printer) Say(message string) {
	for line := range strings.SplitSeq(message, "\n") {
		p.Print(Line{Text: line})
	}
}
