//go:build manual

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

const manualFiles = `

# FILES

**/etc/readyd/readyd.toml**, **/etc/readyd/conf.d/\*.toml**: the configuration.

**/var/lib/readyd**: the node's key, and what the agent remembers across restarts.

**/run/readyd/readyd.sock**: the control socket, open to root and the group readyd.

**/usr/share/doc/readyd**: the full manual.`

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
	root := newRoot()
	root.InitDefaultVersionFlag()
	completions := errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(dir, "readyd.bash"), true),
		root.GenZshCompletionFile(filepath.Join(dir, "readyd.zsh")),
		root.GenFishCompletionFile(filepath.Join(dir, "readyd.fish"), true))

	turnToMarkdown(root)
	root.Long += manualFiles
	return errors.Join(completions, doc.GenManTree(root, &doc.GenManHeader{Source: "readyd " + version, Manual: "readyd manual"}, dir))
}

var escapeMarkdown = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`).Replace

// turnToMarkdown rewrites the help of cmd and all below it, since cobra/doc reads it as Markdown.
func turnToMarkdown(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		turnToMarkdown(sub)
	}
	paragraphs := strings.Split(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n")
	for i, paragraph := range paragraphs {
		if strings.Contains("\n"+paragraph, "\n ") {
			paragraphs[i] = "```\n" + paragraph + "\n```"
		} else {
			paragraphs[i] = escapeMarkdown(paragraph)
		}
	}

	// cobra/doc would show "--etcd=[]" for "--etcd URL", so the flags are listed here and hidden from it.
	paragraphs = append(paragraphs, "# OPTIONS")
	cmd.InitDefaultHelpFlag()
	cmd.InheritedFlags().VisitAll(func(f *pflag.Flag) { paragraphs = append(paragraphs, describeFlag(f)) })
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			paragraphs = append(paragraphs, describeFlag(f))
		}
		f.Hidden = true
	})
	cmd.Long, cmd.DisableAutoGenTag = strings.Join(paragraphs, "\n\n"), true
}

func describeFlag(f *pflag.Flag) string {
	argument, usage := pflag.UnquoteUsage(f)
	term := strings.TrimSpace("--" + f.Name + " " + argument)
	if f.Shorthand != "" {
		term = "-" + f.Shorthand + ", " + term
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return "**" + escapeMarkdown(term) + "**\n: " + escapeMarkdown(usage)
}
