package render

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/readyd/readyd/internal/base/text"
)

const (
	lineLimit = 600
	// Of a long output both ends are shown: a script's complaint tends to come first, and a crash's last.
	firstLines, lastLines = 6, 14
)

// Safe keeps text from another program from moving the cursor, turning the line around or filling the screen.
func Safe(s string) string {
	return text.Line(strings.Map(func(r rune) rune {
		if r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, s), lineLimit)
}

// Output gives the lines that a program printed, made safe, each behind margin.
func Output(margin, output string) (lines []Line) {
	output = strings.Trim(withoutColours(output), "\r\n")
	if strings.TrimSpace(output) == "" {
		return nil
	}
	rows := strings.Split(output, "\n")
	if extra := len(rows) - firstLines - lastLines; extra > 1 {
		rows[firstLines] = fmt.Sprintf("… %d more lines; --json has them", extra)
		rows = append(rows[:firstLines+1], rows[firstLines+extra:]...)
	}
	for _, row := range rows {
		row = strings.TrimRight(Safe(strings.ReplaceAll(row, "\t", "    ")), " ")
		lines = append(lines, Line{Label: margin, LabelColour: Faint, Text: row, Hang: margin + "  "})
	}
	return lines
}

// withoutColours drops whole control sequences, of which Safe would leave a litter such as "[31m".
func withoutColours(s string) string {
	parts := strings.Split(s, "\x1b[")
	for i, part := range parts[1:] {
		if rest := strings.TrimLeft(part, "0123456789;:?"); rest != "" && rest[0] >= '@' && rest[0] <= '~' {
			parts[i+1] = rest[1:]
		}
	}
	return strings.Join(parts, "")
}
