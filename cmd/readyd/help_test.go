package main

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s --help shows no example of it", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRoot())
}

func TestHelpFitsEightyColumnsAndKeepsEveryWord(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		var out strings.Builder
		cmd.SetOut(&out)
		cmd.HelpFunc()(cmd, nil)
		for line := range strings.SplitSeq(out.String(), "\n") {
			if utf8.RuneCountInString(line) > 80 {
				t.Errorf("%s --help is too wide: %s", cmd.CommandPath(), line)
			}
		}
		for word := range strings.FieldsSeq(cmd.Long + " " + cmd.Example + " " + cmd.LocalFlags().FlagUsages()) {
			if !strings.Contains(out.String(), word) {
				t.Errorf("%s --help lacks %q", cmd.CommandPath(), word)
			}
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRoot())
}
