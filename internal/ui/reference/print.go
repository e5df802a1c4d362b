package reference

import (
	"fmt"
	"io"
	"strings"

	"github.com/readyd/readyd/internal/ui/render"
)

// Print writes a topic for a terminal of 80 columns.
func (t Topic) Print(w io.Writer) {
	out := &render.Printer{Writer: w, Width: 80}
	plain := strings.NewReplacer("`", "").Replace
	out.Print(render.Line{Text: plain(t.About)})
	if t.Example != "" {
		fmt.Fprintf(out, "\nExample:\n  %s\n", strings.ReplaceAll(t.Example, "\n", "\n  "))
	}
	if len(t.Keys) > 0 {
		fmt.Fprintln(out, "\nKeys:")
	}
	for _, key := range t.Keys {
		facts := key.Kind
		if key.Default == "required" {
			facts += "; required"
		} else if key.Default != "" {
			facts += "; default: " + key.Default
		}
		out.Print(render.Line{Label: "  " + key.Name + " ", Text: "(" + plain(facts) + ")"})
		out.Print(render.Line{Label: "      ", Text: plain(key.Meaning)})
	}
	fmt.Fprintln(out)
	out.Print(render.Line{Text: t.seeAlso()})
}

func (t Topic) seeAlso() string {
	family, _, _ := strings.Cut(t.Name, " ")
	switch t.Name {
	case "probe", "report":
		return fmt.Sprintf(`See "readyd help %s TYPE" for the keys of one type.`, family)
	case "role":
		return `See "readyd help probe" and "readyd help role drain" for the tables within a role.`
	}
	if family == "probe" || family == "report" {
		return fmt.Sprintf(`See "readyd help %s" for the keys of every type.`, family)
	}
	return `See "readyd help role" for what a role takes.`
}

// Markdown returns a topic as a section of a page.
func (t Topic) Markdown() string {
	var b strings.Builder
	words := strings.Fields(t.Name)
	fmt.Fprintf(&b, "## %s\n\n%s\n", words[len(words)-1], t.About)
	if t.Example != "" {
		fmt.Fprintf(&b, "\n```toml\n%s\n```\n", t.Example)
	}
	if len(t.Keys) > 0 {
		b.WriteString("\n" + Row("key", "value", "default", "meaning") + "|---|---|---|---|\n")
	}
	for _, key := range t.Keys {
		if key.Kind == "tls" {
			key.Kind = "[tls](settings.md#tls)"
		}
		b.WriteString(Row("`"+key.Name+"`", key.Kind, key.Default, key.Meaning))
	}
	return b.String()
}

// Row returns one line of a table in Markdown.
func Row(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return row + "\n"
}
