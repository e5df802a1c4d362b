package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/ui/reference"
)

func newHelp() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND | TABLE]",
		Short: "Describe a command, or the keys of a table in the configuration",
		Long: `Describe a command, or list the keys of a table with their defaults.
The tables are: role, role drain, probe, probe TYPE, report, report TYPE, agent and tls.`,
		Example:           "  readyd help deploy\n  readyd help probe http\n  readyd help report webhook",
		ValidArgsFunction: completeHelp,
		RunE: func(cmd *cobra.Command, words []string) error {
			if about, rest, err := cmd.Root().Find(words); err == nil && len(rest) == 0 {
				about.InitDefaultHelpFlag()
				about.InitDefaultVersionFlag()
				return about.Help()
			}
			topic, ok := reference.Find(words)
			if !ok {
				last := len(words) - 1
				return fmt.Errorf("there is no help on %q; %s", strings.Join(words, " "), hintAtHelp(cmd.Root(), words[:last], words[last]))
			}
			topic.Print(cmd.OutOrStdout())
			return nil
		},
	}
}

func hintAtHelp(root *cobra.Command, before []string, word string) string {
	if hint := meantCommand(word); hint != "" && len(before) == 0 {
		return hint
	}
	if choices := helpWordsAfter(root, before); len(choices) > 0 {
		return text.Suggest(word, choices)
	}
	return hintAtHelp(root, before[:len(before)-1], before[len(before)-1])
}

func completeHelp(cmd *cobra.Command, before []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return helpWordsAfter(cmd.Root(), before), cobra.ShellCompDirectiveNoFileComp
}

// helpWordsAfter returns the words that may follow these in a call of help.
func helpWordsAfter(root *cobra.Command, before []string) (words []string) {
	if parent, rest, err := root.Find(before); err == nil && len(rest) == 0 {
		words = offeredCommands(parent)
	}
	prefix := strings.Join(append(before[:len(before):len(before)], ""), " ")
	for _, topic := range reference.Topics() {
		if word, follows := strings.CutPrefix(topic.Name, prefix); follows && !strings.Contains(word, " ") {
			words = append(words, word)
		}
	}
	return words
}
