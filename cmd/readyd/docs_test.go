package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/agent"
)

var (
	fencedCode  = regexp.MustCompile("(?s)```.*?```")
	pageLink    = regexp.MustCompile(`\]\(([^():\s]+)\)`)
	pageHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9 _-]`)
)

// findInProse returns what a pattern captures in a page, outside its blocks of code.
func findInProse(t *testing.T, page string, pattern *regexp.Regexp) (found []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range pattern.FindAllSubmatch(fencedCode.ReplaceAll(text, nil), -1) {
		found = append(found, string(match[1]))
	}
	return found
}

func hasAnchor(t *testing.T, page, anchor string) bool {
	t.Helper()
	return slices.ContainsFunc(findInProse(t, page, pageHeading), func(heading string) bool {
		return anchor == strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	})
}

func manualPages(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("the manual has no pages: %v", err)
	}
	return pages
}

func TestLinksInTheManualResolve(t *testing.T) {
	for _, page := range append(manualPages(t), "../../README.md") {
		for _, link := range findInProse(t, page, pageLink) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
			} else if anchor != "" && !hasAnchor(t, target, anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, link)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	listed := findInProse(t, "../../README.md", pageLink)
	for _, page := range manualPages(t) {
		if name := "docs/" + filepath.Base(page); !slices.Contains(listed, name) {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}

func TestEveryRoleInTheManualLoads(t *testing.T) {
	tried := 0
	for _, page := range append(manualPages(t), "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(text, -1) {
			if !strings.Contains(string(block[1]), "[role.") {
				continue
			}
			tried++
			cfg, err := agent.Validate(agent.Options{Config: withItsRoles(t, string(block[1]))})
			if err != nil || len(cfg.Warnings) > 0 {
				t.Errorf("%s has a configuration that is refused or warned of: %v\n%s", page, err, block[1])
			}
		}
	}
	if tried == 0 {
		t.Error("the manual shows no role")
	}
}

// withItsRoles saves a block of the manual, and gives each of its roles the probe that a mere part of one lacks.
func withItsRoles(t *testing.T, block string) (path string) {
	t.Helper()
	for _, role := range regexp.MustCompile(`(?m)^\[role\.([\w-]+)`).FindAllStringSubmatch(block, -1) {
		if filler := "\n[role." + role[1] + ".probe.filler]\ntype = 'mark'\n"; !strings.Contains(block, filler) {
			block += filler
		}
	}
	path = filepath.Join(t.TempDir(), "readyd.toml")
	if err := os.WriteFile(path, []byte(block), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
