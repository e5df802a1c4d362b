//go:build e2e || bench || soak

package lab

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// DocBlock returns the first block of code in a page of the docs that holds text.
// edits alternates what to replace in it and the replacement, such as a path and
// the test's own. An edit that finds nothing to replace fails the test.
func DocBlock(t testing.TB, page, text string, edits ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(Root(t), "docs", page))
	must(t, err)
	for i, block := range strings.Split(string(content), "```") {
		_, code, _ := strings.Cut(block, "\n")
		if i%2 == 0 || !strings.Contains(code, text) {
			continue
		}
		for edit := range slices.Chunk(edits, 2) {
			if !strings.Contains(code, edit[0]) {
				t.Fatalf("this block of %s has no %q to replace:\n%s", page, edit[0], code)
			}
		}
		return strings.NewReplacer(edits...).Replace(code)
	}
	t.Fatalf("no block of %s holds %q", page, text)
	return ""
}
