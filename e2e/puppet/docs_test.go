//go:build e2e

package puppet

import (
	"strings"
	"testing"
)

// example returns the first code block of the manual that holds text.
func example(t *testing.T, text string) string {
	t.Helper()
	for i, block := range strings.Split(readFile(t, "../../docs/puppet.md"), "```") {
		if i%2 == 1 && strings.Contains(block, text) {
			_, code, _ := strings.Cut(block, "\n")
			return code
		}
	}
	t.Fatalf("docs/puppet.md has no example with %q", text)
	return ""
}
