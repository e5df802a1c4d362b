// Package help prints a command's help in 80 columns.
package help

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/ui/render"
)

const width = 80

// Print is a help function for cobra, whose own does not wrap. A template could,
// but would keep the linker from dropping any unused method in the program.
func Print(cmd *cobra.Command, _ []string) {
	var b strings.Builder
	out := &render.Printer{Writer: &b, Width: width}
	about := cmd.Long
	if about == "" {
		about = cmd.Short
	}
	for paragraph := range strings.SplitSeq(strings.TrimSpace(about), "\n\n") {
		b.WriteString(fill(paragraph) + "\n")
	}
	b.WriteString("Usage:\n")
	if cmd.Runnable() {
		out.Say("  " + cmd.UseLine())
	}
	if cmd.HasAvailableSubCommands() {
		out.Say("  " + cmd.CommandPath() + " [command]")
	}
	if cmd.HasExample() {
		b.WriteString("\nExamples:\n")
		for line := range strings.SplitSeq(cmd.Example, "\n") {
			b.WriteString(foldCommand(line) + "\n")
		}
	}
	printCommands(out, cmd)
	if cmd.HasAvailableLocalFlags() {
		b.WriteString("\nFlags:\n" + cmd.LocalFlags().FlagUsagesWrapped(width))
	}
	if cmd.HasAvailableInheritedFlags() {
		b.WriteString("\nGlobal Flags:\n" + cmd.InheritedFlags().FlagUsagesWrapped(width))
	}
	if cmd.HasAvailableSubCommands() {
		out.Say(fmt.Sprintf("\nUse \"%s [command] --help\" for more about a command.", cmd.CommandPath()))
	}
	fmt.Fprint(cmd.OutOrStdout(), b.String())
}

func printCommands(out *render.Printer, cmd *cobra.Command) {
	others := &cobra.Group{Title: "Commands:"}
	if len(cmd.Groups()) > 0 {
		others.Title = "Other commands:"
	}
	for _, group := range append(slices.Clone(cmd.Groups()), others) {
		title := "\n" + group.Title + "\n"
		for _, sub := range cmd.Commands() {
			if sub.GroupID == group.ID && (sub.IsAvailableCommand() || sub.Name() == "help") {
				fmt.Fprint(out, title)
				out.Print(render.Line{Label: fmt.Sprintf("  %-*s ", sub.NamePadding(), sub.Name()), Text: sub.Short})
				title = ""
			}
		}
	}
}

// fill reflows a paragraph that is too wide. One with indented lines keeps its layout.
func fill(paragraph string) string {
	var b strings.Builder
	lines := strings.Split(paragraph, "\n")
	tooWide := slices.ContainsFunc(lines, func(line string) bool { return render.Columns(line) > width })
	if !tooWide || strings.Contains("\n"+paragraph, "\n ") || strings.Contains("\n"+paragraph, "\n\t") {
		(&render.Printer{Writer: &b, Width: width}).Say(paragraph)
		return b.String()
	}
	used := 0
	for word := range strings.FieldsSeq(paragraph) {
		if n := render.Columns(word); used > 0 && used+1+n > width {
			b.WriteString("\n")
			used = 0
		} else if used > 0 {
			b.WriteString(" ")
			used++
		}
		b.WriteString(word)
		used += render.Columns(word)
	}
	return b.String() + "\n"
}

// foldCommand breaks a long shell command so that it can still be pasted: outside
// quotes, before a flag or an operator where it can, and with a comment on its own line.
// A quoted string that is too wide is left whole.
func foldCommand(line string) string {
	const indent, mark = "      ", ` \`
	if render.Columns(line) <= width {
		return line
	}
	var quote rune
	var anySpace, goodSpace int
	for i, r := range line {
		switch before := strings.TrimSpace(line[:i]); {
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '\'' || r == '"':
			quote = r
		case r == '#' && before == "":
			var b strings.Builder
			(&render.Printer{Writer: &b, Width: width}).Print(render.Line{Text: line, Hang: line[:i] + "# "})
			return strings.TrimSuffix(b.String(), "\n")
		case r == '#' && line[i-1] == ' ':
			return foldCommand("  "+line[i:]) + "\n" + foldCommand(strings.TrimRight(line[:i], " "))
		case r == ' ' && before != "" && render.Columns(line[:i]+mark) <= width:
			anySpace = i
			if strings.IndexAny(line[i+1:], "-|&") == 0 {
				goodSpace = i
			}
		}
	}
	if goodSpace > width/3 {
		anySpace = goodSpace
	}
	if rest, indented := strings.CutPrefix(line, indent); anySpace == 0 && indented {
		return foldCommand("  " + rest)
	} else if anySpace == 0 {
		return line
	}
	return line[:anySpace] + mark + "\n" + foldCommand(indent+line[anySpace+1:])
}
