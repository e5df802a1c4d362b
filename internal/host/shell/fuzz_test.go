package shell

import (
	"strings"
	"testing"
)

func FuzzEditsKeepAScriptValid(f *testing.F) {
	for _, seed := range []string{
		"a; b | tee c", "a && b\n! c\nd ${deployment}", "cat <<E\n${deployment}\nE\nb", "if a; then\nb\nfi; c &\nd", "a '${deployment}' \\\n b # c\nd",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if filter := FinalFilter(source); filter != "" && !strings.Contains(source, "|") {
			t.Errorf("it found %s at the end of no pipe", filter)
		}
		if _, err := parse(source); err != nil {
			return
		}
		args, err := StopAtFailure(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, edited := range []string{args[1], Rename(source, "deployment", "ID")} {
			if _, err := parse(edited); err != nil {
				t.Errorf("%q became %q: %v", source, edited, err)
			}
		}
	})
}
