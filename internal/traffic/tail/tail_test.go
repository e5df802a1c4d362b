package tail

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func follow(t testing.TB, path string) *Follower {
	at, err := End(path)
	if err != nil {
		t.Fatal(err)
	}
	f := &Follower{Path: path, At: at}
	t.Cleanup(f.Close)
	return f
}

func readAll(t testing.TB, f *Follower) (lines []string) {
	err := f.Read(t.Context(), func(line []byte) { lines = append(lines, string(line)) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return lines
}

// Each case runs twice: with the files kept open, and from a stored position before every read.
func TestRotation(t *testing.T) {
	for name, c := range map[string]struct {
		steps    []string // the first comes before following begins, and each other before a read
		want     string
		openOnly bool
	}{
		"appended":                 {steps: []string{"echo old >log", "echo a >>log; printf b >>log", "echo c >>log; printf d >>log"}, want: "a bc"},
		"made later":               {steps: []string{"", "", "echo a >log"}, want: "a"},
		"renamed":                  {steps: []string{"echo old >log; echo older >log.2", "echo a >>log; mv log log.1; echo b >log"}, want: "a b"},
		"renamed, with a gap":      {steps: []string{"echo old >log", "echo a >>log; mv log log-2026", "echo b >log"}, want: "a b"},
		"renamed twice":            {steps: []string{"echo old >log", "echo a >>log; mv log log.2; echo b >log.1; echo c >log; echo other >logger.1"}, want: "a b c"},
		"copied and truncated":     {steps: []string{"echo old >log", "echo a >>log; cp log log.1; : >log; echo b >>log"}, want: "a b"},
		"the same, when empty":     {steps: []string{": >log; echo old >log.2", "echo a >>log; cp log log.1; : >log"}, want: "a"},
		"truncated and grown past": {steps: []string{"echo old >log", "echo longer >log"}, want: "longer"},
		"made anew, just the same": {steps: []string{"echo a >log", "rm log; echo a >log"}, want: "a"},
		"a hole after truncation":  {steps: []string{"echo old >log", ": >log; truncate -s 5G log; echo a >>log"}, want: "a"},
		"linked to an older log":   {steps: []string{"echo old >one; echo old >two; ln -s two log", "ln -sf one log", "echo a >>one"}, want: "a"},
		"a byte order mark":        {steps: []string{"", `printf '\357\273\277a\r\n' >log`}, want: "a"},
		"deleted":                  {steps: []string{"echo old >log", "", "echo a >>log; rm log; echo b >log"}, want: "a b", openOnly: true},
		"written after the rename": {steps: []string{"echo old >log", "mv log log.1; : >log", "echo a >>log.1"}, want: "a", openOnly: true},
		"moved away and back":      {steps: []string{"echo old >log", "", "mv log away", "mv away log; echo a >>log"}, want: "a", openOnly: true},
	} {
		for _, stored := range []bool{false, true} {
			if stored && c.openOnly {
				continue
			}
			t.Run(fmt.Sprint(name, " ", stored), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				var f *Follower
				var got []string
				for _, step := range c.steps {
					if output, err := exec.Command("sh", "-ec", "cd '"+dir+"'\n"+step).CombinedOutput(); err != nil {
						t.Fatal(err, string(output))
					}
					if f == nil {
						f = follow(t, filepath.Join(dir, "log"))
						continue
					}
					nextTick()
					if stored {
						f.Close()
						data, _ := json.Marshal(f.At)
						f.At = Position{}
						_ = json.Unmarshal(data, &f.At)
					}
					got = append(got, readAll(t, f)...)
				}
				slices.Sort(got)
				if strings.Join(got, " ") != c.want || f.Loss() != "" {
					t.Errorf("read %q and lost %q, want %q", got, f.Loss(), c.want)
				}
			})
		}
	}
}

func TestReadGoesOnAfterItsTimeIsUp(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	f := follow(t, path)
	long := strings.Repeat("x", 3*maxLine) + "end"
	if err := os.WriteFile(path, []byte(strings.Repeat("line\n", 20_000)+long+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var all strings.Builder
	calls := 1
	for f.Read(ctx, func(line []byte) { all.Write(line) }) != nil {
		calls++
	}
	if all.String() != strings.Repeat("line", 20_000)+long || calls < 3 {
		t.Errorf("read %d bytes in %d calls", all.Len(), calls)
	}
}

// However a text arrives, its whole lines are read once each.
func FuzzFollower(f *testing.F) {
	f.Add("one\r\ntwo\n\n\x00three\nfour", uint16(5), uint16(400))
	path := filepath.Join(f.TempDir(), "log")
	f.Fuzz(func(t *testing.T, text string, step, times uint16) {
		text = strings.Repeat(text[:min(len(text), 200)], int(times%500))
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		follower := follow(t, path)
		var got, want []string
		for piece := range slices.Chunk([]byte(text), int(step)+len(text)/20+1) {
			_, _ = file.Write(piece)
			got = append(got, readAll(t, follower)...)
		}
		splitLines([]byte(text[:strings.LastIndexByte(text, '\n')+1]), func(line []byte) { want = append(want, string(line)) })
		if !slices.Equal(got, want) {
			t.Errorf("read %d lines, want %d", len(got), len(want))
		}
	})
}
