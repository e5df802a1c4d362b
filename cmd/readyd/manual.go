//go:build manual

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Under the manual tag this program writes its own man pages and completions,
// and exits before main. So they follow the commands, at no cost to the agent.
func init() {
	if err := writeManual(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func writeManual(args []string) error {
	if len(args) != 1 {
		return errors.New("give the folder to write to")
	}
	dir := args[0]
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	date, err := manualDate()
	if err != nil {
		return err
	}
	root := newRoot()
	root.InitDefaultVersionFlag()
	return errors.Join(
		writeManPages(root, dir, date),
		root.GenBashCompletionFileV2(filepath.Join(dir, "readyd.bash"), true),
		root.GenZshCompletionFile(filepath.Join(dir, "readyd.zsh")),
		root.GenFishCompletionFile(filepath.Join(dir, "readyd.fish"), true))
}

// manualDate honours SOURCE_DATE_EPOCH, so that packages can be reproduced.
func manualDate() (string, error) {
	seconds := time.Now().Unix()
	if epoch := os.Getenv("SOURCE_DATE_EPOCH"); epoch != "" {
		if _, err := fmt.Sscan(epoch, &seconds); err != nil {
			return "", fmt.Errorf("SOURCE_DATE_EPOCH: %w", err)
		}
	}
	return time.Unix(seconds, 0).UTC().Format(time.DateOnly), nil
}

func writeManPages(cmd *cobra.Command, dir, date string) error {
	err := os.WriteFile(filepath.Join(dir, manName(cmd)+".1"), []byte(manPage(cmd, date)), 0o644)
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			err = errors.Join(err, writeManPages(sub, dir, date))
		}
	}
	return err
}

func manName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func manPage(cmd *cobra.Command, date string) string {
	cmd.InitDefaultHelpFlag()
	var r roff
	r.macro("TH", strings.ToUpper(manName(cmd)), "1", date, `"readyd `+version+`"`, `"readyd manual"`)
	r.macro("nh")
	r.macro("ad", "l")
	r.macro("SH", "NAME")
	r.text(manName(cmd) + " - " + cmd.Short)

	r.macro("SH", "SYNOPSIS")
	r.bold(cmd.CommandPath())
	if cmd.HasAvailableSubCommands() {
		r.text("COMMAND [flags]")
	} else {
		r.text(strings.TrimSpace(strings.TrimPrefix(cmd.UseLine(), cmd.CommandPath())))
	}

	r.macro("SH", "DESCRIPTION")
	if cmd.Long != "" {
		r.prose(cmd.Long)
	} else {
		r.prose(cmd.Short + ".")
	}
	r.commands(cmd)

	r.macro("SH", "OPTIONS")
	cmd.NonInheritedFlags().VisitAll(r.flag)
	cmd.InheritedFlags().VisitAll(r.flag)

	if cmd.Example != "" {
		r.macro("SH", "EXAMPLES")
		r.verbatim(cmd.Example)
	}
	if cmd.HasParent() {
		r.macro("SH", "SEE ALSO")
		r.reference(cmd.Parent())
	} else {
		r.macro("SH", "FILES")
		r.item("/etc/readyd/readyd.toml, /etc/readyd/conf.d/*.toml", "The configuration.")
		r.item("/var/lib/readyd", "The node's key, and what the agent remembers across restarts.")
		r.item("/run/readyd/readyd.sock", "The control socket, open to root and the group readyd.")
		r.item("/usr/share/doc/readyd", "The full manual: configuration, probes, states and reports.")
	}
	return r.String()
}

// roff builds a page in the man(7) language. The pages of cobra/doc draw 167
// warnings from mandoc, show "--etcd=[]" for "--etcd URL", and read help as Markdown.
type roff struct{ strings.Builder }

func (r *roff) macro(name string, args ...string) {
	fmt.Fprintln(r, strings.Join(append([]string{"." + name}, args...), " "))
}

func (r *roff) text(line string) { fmt.Fprintln(r, roffEscape(line)) }

func (r *roff) bold(line string) { fmt.Fprintf(r, "\\fB%s\\fR\n", roffEscape(line)) }

func (r *roff) reference(cmd *cobra.Command) { r.macro("BR", roffEscape(manName(cmd)), "(1)") }

func (r *roff) item(term, meaning string) {
	r.macro("TP")
	r.bold(term)
	r.text(meaning)
}

func (r *roff) verbatim(block string) {
	r.macro("nf")
	r.text(strings.Trim(block, "\n"))
	r.macro("fi")
}

// prose fills paragraphs, but keeps the layout of one that has indented lines.
func (r *roff) prose(text string) {
	for i, paragraph := range strings.Split(strings.Trim(text, "\n"), "\n\n") {
		if i > 0 {
			r.macro("PP")
		}
		if strings.Contains("\n"+paragraph, "\n ") {
			r.verbatim(paragraph)
		} else {
			r.text(paragraph)
		}
	}
}

func (r *roff) commands(cmd *cobra.Command) {
	if !cmd.HasAvailableSubCommands() {
		return
	}
	r.macro("SH", "COMMANDS")
	for _, group := range append(cmd.Groups(), &cobra.Group{Title: "Other commands"}) {
		needsHeading := len(cmd.Groups()) > 0
		for _, sub := range cmd.Commands() {
			if sub.GroupID != group.ID || !sub.IsAvailableCommand() {
				continue
			}
			if needsHeading {
				r.macro("SS", roffEscape(strings.TrimSuffix(group.Title, ":")))
				needsHeading = false
			}
			r.macro("TP")
			r.reference(sub)
			r.text(sub.Short)
		}
	}
}

func (r *roff) flag(f *pflag.Flag) {
	if f.Hidden {
		return
	}
	argument, usage := pflag.UnquoteUsage(f)
	term := strings.TrimSpace("--" + f.Name + " " + argument)
	if f.Shorthand != "" {
		term = "-" + f.Shorthand + ", " + term
	}
	switch f.DefValue {
	case "", "false", "0", "0s", "[]":
	default:
		usage += " (default " + f.DefValue + ")"
	}
	r.item(term, usage)
}

// roffEscape keeps text as it was typed, so that an example can be pasted into a shell.
func roffEscape(text string) string {
	var b strings.Builder
	for i, c := range text {
		switch {
		case c == '.' && (i == 0 || text[i-1] == '\n'):
			b.WriteString(`\&.`)
		case c == '\\':
			b.WriteString(`\e`)
		case c == '-':
			b.WriteString(`\-`)
		case c == '\'':
			b.WriteString(`\(aq`)
		case c == '`':
			b.WriteString(`\(ga`)
		case c == '~':
			b.WriteString(`\(ti`)
		case c == '^':
			b.WriteString(`\(ha`)
		case c > 0x7e:
			fmt.Fprintf(&b, `\[u%04X]`, c)
		default:
			b.WriteRune(c)
		}
	}
	return b.String()
}
