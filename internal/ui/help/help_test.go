package help

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAFoldedExampleMeansTheSameToAShell(t *testing.T) {
	for _, line := range []string{
		`  printf '%s,' web --deployment 1.4.2 --nodes-file db.txt --why 'a new disk, and a new fan' --trust keys/ | cat`,
		`  printf '%s,' one two three four five six seven eight nine ten eleven    # it's a comment that runs on`,
		`  printf '%s,' ` + strings.Repeat("word ", 50),
	} {
		folded := foldCommand(line)
		for part := range strings.SplitSeq(folded, "\n") {
			if len(part) > width {
				t.Errorf("too wide: %s", part)
			}
		}
		want, _ := exec.Command("sh", "-c", line).Output()
		if got, err := exec.Command("sh", "-c", folded).Output(); err != nil || string(got) != string(want) {
			t.Errorf("%s\nprints %q, %v, want %q", folded, got, err, want)
		}
	}
}
