package gather

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/traffic/compare"
)

func TestLastWords(t *testing.T) {
	now := time.Now()
	stamp := func(ago time.Duration) string { return now.Add(-ago).Format(time.RFC3339) }
	long := "ERROR " + strings.Repeat("x", 160) + " "
	for name, c := range map[string]struct{ log, want string }{
		"an old error":          {stamp(time.Hour) + " ERROR no disk\n" + stamp(0) + " INFO shutting down\n", ""},
		"an error since":        {stamp(time.Hour) + " ERROR no disk\n" + stamp(0) + " FATAL no port\n", stamp(0) + " FATAL no port"},
		"a secret across a cut": {long + "hunter2hunter2hunter2\n", long + "[secret]"},
	} {
		path := filepath.Join(t.TempDir(), "app.log")
		if err := os.WriteFile(path, []byte(c.log), 0o600); err != nil {
			t.Fatal(err)
		}
		before := &compare.Release{Programs: []compare.Program{{Log: compare.Log{Files: []string{path}}}}}
		words := LastWords(t.Context(), before, now.Add(-time.Minute), strings.NewReplacer("hunter2hunter2hunter2", "[secret]").Replace)
		if _, got, _ := strings.Cut(words, "\n"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
