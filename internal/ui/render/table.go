package render

import (
	"slices"
	"strings"
)

// Row is a row of a table. All its text must be safe to print.
type Row struct {
	Cells []string
	// Note goes on lines of its own, below the cells.
	Note string
}

// Table prints rows that have the same number of cells. If they do not fit, the widest
// columns give way, and their cells run on to further lines.
func (p *Printer) Table(rows []Row) {
	const gap = "  "
	widths := make([]int, len(rows[0].Cells))
	total := len(gap) * (len(widths) - 1)
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], Columns(row.Cells[i]))
		}
		total += widths[i]
	}
	for ; p.Width > 0 && total > p.Width && slices.Max(widths) > 1; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	var lines []Line
	for _, row := range rows {
		for rest := slices.Clone(row.Cells); strings.Join(rest, "") != ""; {
			var line, head string
			for i, width := range widths {
				head, rest[i] = breakAt(rest[i], width)
				line += head + strings.Repeat(" ", max(width-Columns(head), 0)) + gap
			}
			lines = append(lines, Line{Text: strings.TrimRight(line, " ")})
		}
		if row.Note != "" {
			lines = append(lines, Line{Label: gap, Text: row.Note})
		}
	}
	p.Print(lines...)
}
