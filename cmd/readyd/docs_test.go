package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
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
