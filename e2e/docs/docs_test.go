//go:build e2e

// Package docs runs each call of readyd that the manual prints. Other packages test
// what the calls do. This one finds those that would be refused as they are printed.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/readyd/readyd/e2e/lab"
)

func TestNoCommandInTheManualIsRefused(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(lab.Root(t), "docs/*.md"))
	if err != nil {
		t.Fatal(err)
	}
	pages = append(pages, filepath.Join(lab.Root(t), "README.md"), filepath.Join(lab.Root(t), "docs/reference/commands.md"))
	var calls []string
	for _, page := range pages {
		calls = append(calls, callsIn(t, page)...)
	}
	if len(calls) == 0 {
		t.Fatal("the manual has no commands")
	}
	node := lab.Isolated(t)
	for _, call := range slices.Compact(slices.Sorted(slices.Values(calls))) {
		t.Run(strings.Join(strings.Fields(call), " "), func(t *testing.T) {
			t.Parallel()
			newHome(t, node).accepts(t, call)
		})
	}
}

var shellBlock = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")

// callsIn returns the calls of readyd in a page's blocks of shell, without the sudo or ssh before them.
func callsIn(t *testing.T, page string) (calls []string) {
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range shellBlock.FindAllStringSubmatch(string(content), -1) {
		script := block[2]
		if block[1] == "console" {
			script = strings.Join(regexp.MustCompile(`(?m)^\$ (.*\\\n)*.*\n`).FindAllString(script, -1), "")
			script = regexp.MustCompile(`(?m)^\$ `).ReplaceAllString(script, "")
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(script), page)
		if err != nil {
			t.Errorf("%v, in:\n%s", err, script)
			continue
		}
		for node := range syntax.Preorder(file) {
			if call, isCall := node.(*syntax.CallExpr); isCall {
				calls = append(calls, readydCall(script, call.Args)...)
			}
		}
	}
	return calls
}

func readydCall(script string, words []*syntax.Word) []string {
	start := slices.IndexFunc(words, func(word *syntax.Word) bool { return filepath.Base(word.Lit()) == "readyd" })
	if start < 0 || start == len(words)-1 || start > 0 && !slices.Contains([]string{"sudo", "ssh", "exec"}, words[0].Lit()) {
		return nil
	}
	if start > 1 && words[start-1].Lit() != "sudo" && words[0].Lit() != "ssh" {
		return nil // an argument of another program, as in sudo systemctl start readyd
	}
	return []string{"readyd " + script[words[start+1].Pos().Offset():words[len(words)-1].End().Offset()]}
}

// accepts runs a call until it ends, or has shown that it got past its arguments.
func (h *home) accepts(t *testing.T, call string) {
	// The files that the manual keeps in the system's folders are in the home.
	call = regexp.MustCompile(`([ =])/(etc|run|var)/`).ReplaceAllString(call, "${1}"+h.dir+"/${2}/")
	p := h.start(t, "exec "+call+" <"+inputOf(call))
	lab.Eventually(t, "the command to end, or to print its progress", func() error {
		if p.Running() && (p.Output() == "" || strings.HasPrefix(p.Output(), "readyd:")) {
			return fmt.Errorf("it has printed %q", p.Output())
		}
		return nil
	})
	result := p.Stop(t)
	// The services that init is asked about run in e2e/deploy, and not here.
	refused := result.Code == 2 && !strings.Contains(p.Output(), "no unit or program named")
	if refused || result.Code > 5 && result.Code < 128 {
		t.Errorf("%s", result)
	}
}

func inputOf(call string) string {
	switch {
	case strings.Contains(call, "config install"):
		return "extra.toml"
	case strings.Contains(call, "heat hook"):
		return "heat.json"
	case strings.Contains(call, "services -"):
		return "services.json"
	case strings.Contains(call, "--nodes-file -"):
		return "db.txt"
	}
	return "statement.json"
}
