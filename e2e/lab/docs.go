//go:build e2e || bench || soak

package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// DocBlock returns the block of code in a page of the docs that starts with firstLine.
func DocBlock(t testing.TB, page, firstLine string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(t), "docs", page))
	must(t, err)
	for block := range strings.SplitSeq(string(text), "```") {
		if _, code, _ := strings.Cut(block, "\n"); strings.HasPrefix(code, firstLine+"\n") {
			return code
		}
	}
	t.Fatalf("no block of %s starts with %q", page, firstLine)
	return ""
}
