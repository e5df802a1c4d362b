package tail

import (
	"cmp"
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

// reader follows a log, and keeps its lines.
type reader struct {
	*Follower
	log   Log
	lines []string
	last  Progress
}

func follow(t testing.TB, path string) *reader {
	r := &reader{log: Log{Path: path}}
	at, err := End(t.Context(), r.log)
	if err != nil {
		t.Fatal(err)
	}
	r.last.At = at
	r.restart(t)
	return r
}

// restart goes on from the place as it would be stored.
func (r *reader) restart(t testing.TB) {
	if r.Follower != nil {
		r.Close()
	}
	var at Place
	data, _ := json.Marshal(r.last.At)
	if err := json.Unmarshal(data, &at); err != nil {
		t.Fatal(err)
	}
	r.Follower = Follow(r.log, at, func(l Line) { r.lines = append(r.lines, string(l.Text)) })
	t.Cleanup(r.Close)
}

func (r *reader) sync(t testing.TB) {
	r.Sync(t.Context(), func(p Progress) { r.last = p })
	if r.last.Err != nil && !errors.Is(r.last.Err, fs.ErrNotExist) {
		t.Fatal(r.last.Err)
	}
}

// Each case runs twice: with the files kept open, and from a stored place before every read.
func TestRotation(t *testing.T) {
	const lost = "LOST"
	for name, c := range map[string]struct {
		path   string
		steps  []string // the first comes before following begins, and each other before a read
		want   string
		stored string // what is wanted from a stored place, if that differs
	}{
		"appended":                 {steps: []string{"echo old >log", "echo a >>log; printf b >>log", "echo c >>log; printf d >>log"}, want: "a bc"},
		"made later":               {steps: []string{"", "", "echo a >log"}, want: "a"},
		"renamed":                  {steps: []string{"echo old >log; echo older >log.2", "echo a >>log; mv log log.1; echo b >log"}, want: "a b"},
		"renamed, with a gap":      {steps: []string{"echo old >log", "echo a >>log; mv log log-2026", "echo b >log"}, want: "a b"},
		"renamed twice":            {steps: []string{"echo old >log", "echo a >>log; mv log log.2; echo b >log.1; echo c >log; echo other >logger.1"}, want: "a b c"},
		"moved to a folder":        {steps: []string{"echo old >log; mkdir old", "echo a >>log; mv log old/log.1; echo b >log"}, want: "a b"},
		"moved far away":           {steps: []string{"echo old >log; mkdir -p x/y", "echo a >>log; mv log x/y/z; echo b >log"}, want: "a b", stored: lost},
		"compressed, by any name":  {steps: []string{"echo old >log", "echo a >>log; gzip <log >app-today.txt.gz; rm log; echo b >log"}, want: "a b"},
		"copied and truncated":     {steps: []string{"echo old >log", "echo a >>log; cp log log.1; : >log; echo b >>log"}, want: "a b"},
		"the same, compressed":     {steps: []string{"echo old >log", "echo a >>log; gzip <log >log.1.gz; : >log; echo b >>log"}, want: "a b"},
		"the same, when empty":     {steps: []string{": >log; echo old >log.2", "echo a >>log; cp log log.1; : >log"}, want: "a"},
		"truncated and grown past": {steps: []string{"echo old >log", "echo longer >log"}, want: lost},
		"given the same lines":     {steps: []string{"echo a >log", "echo a >log"}, want: lost},
		"touched":                  {steps: []string{"echo old >log", "touch log", "echo a >>log"}, want: "a", stored: lost},
		"made anew, just the same": {steps: []string{"echo a >log", "rm log; echo a >log"}, want: "a", stored: lost},
		"a hole after truncation":  {steps: []string{"echo old >log", "cp log log.1; : >log; truncate -s 5G log; echo a >>log"}, want: "a"},
		"a byte order mark":        {steps: []string{"", `printf '\357\273\277a\r\n' >log`}, want: "a"},
		"colours":                  {steps: []string{"", `printf '\033[1;31ma\033[0m\n\033]8;;http://x\007b\033]8;;\007\n' >log`}, want: "a b"},
		"deleted":                  {steps: []string{"echo old >log", "", "echo a >>log; rm log; echo b >log"}, want: "a b", stored: lost},
		"made and deleted unseen":  {steps: []string{"echo old >log", "rm log; echo a >log; rm log; echo b >log"}, want: lost},
		"written after the rename": {steps: []string{"echo old >log", "mv log log.1; : >log", "echo a >>log.1"}, want: "a"},
		"moved away and back":      {steps: []string{"echo old >log", "", "mv log away", "mv away log; echo a >>log"}, want: "a"},
		"edited in place":          {steps: []string{"seq 3 >log", "sed -i 2d log; echo a >>log"}, want: "a", stored: lost},
		"edited in its first line": {steps: []string{"seq 3 >log", "sed -i s/1/one/ log; echo a >>log"}, want: "a", stored: lost},
		"replaced by an older one": {steps: []string{"echo old >log; echo older >spare", "mv log log.1; mv spare log", "echo a >>log"}, want: "a"},
		"linked to an older log":   {steps: []string{"echo old >one; echo old >two; ln -s two log", "ln -sf one log", "echo a >>one"}, want: "a"},
		"linked to an older release": {
			path: "current/log", steps: []string{"mkdir 1 2; echo one >1/log; echo two >2/log; ln -s 2 current", "ln -sfn 1 current; echo a >>1/log"}, want: "a",
		},
		"copied with its release": {
			path: "current/log", steps: []string{"mkdir 1; seq 900 >1/log; ln -s 1 current", "cp -r 1 2; echo a >>1/log; ln -sfn 2 current; echo b >>2/log"}, want: "a b",
		},
		"the same, while short": {
			path: "current/log", steps: []string{"mkdir 1; echo old >1/log; ln -s 1 current", "cp -r 1 2; ln -sfn 2 current; echo a >>2/log"}, want: "a", stored: lost,
		},
		"a new release says the same": {
			path: "current/log", steps: []string{"mkdir 1; echo a >1/log; ln -s 1 current", "mkdir 2; ln -sfn 2 current; echo a >2/log"}, want: "a", stored: lost,
		},
		"a pattern":              {path: "*.log", steps: []string{"echo old >1.log", "echo a >>1.log; echo b >2.log; echo other >3.txt"}, want: "a b"},
		"a pattern with a copy":  {path: "log*", steps: []string{"echo old >log", "echo a >>log; cp log log.1; : >log; echo b >>log", "gzip log.1"}, want: "a b"},
		"a pattern with renames": {path: "log*", steps: []string{"echo old >log", "echo a >>log; mv log log.1; echo b >log"}, want: "a b"},
	} {
		for _, stored := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", stored), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				shell(t, dir, c.steps[0])
				r := follow(t, filepath.Join(dir, cmp.Or(c.path, "log")))
				r.sync(t)
				for _, step := range c.steps[1:] {
					if stored {
						r.restart(t)
					}
					shell(t, dir, step)
					nextTick()
					r.sync(t)
				}
				slices.Sort(r.lines)
				got, want := strings.Join(r.lines, " "), c.want
				if r.last.Lost != "" {
					got = lost
				}
				if stored {
					want = cmp.Or(c.stored, want)
				}
				if got != want {
					t.Errorf("read %q and lost %q, want %q", r.lines, r.last.Lost, want)
				}
			})
		}
	}
}

func shell(t testing.TB, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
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
	calls := 0
	for f.last.Err = context.Canceled; f.last.Err != nil; calls++ {
		f.Sync(ctx, func(p Progress) { f.last = p })
	}
	if all := strings.Join(f.lines, ""); all != strings.Repeat("line", 20_000)+long || calls < 3 {
		t.Errorf("read %d bytes in %d calls", len(all), calls)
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
		var want []string
		for piece := range slices.Chunk([]byte(text), int(step)+len(text)/20+1) {
			_, _ = file.Write(piece)
			follower.sync(t)
		}
		splitLines([]byte(text[:strings.LastIndexByte(text, '\n')+1]), func(line []byte) { want = append(want, string(line)) })
		if got := follower.lines; !slices.Equal(got, want) {
			t.Errorf("read %d lines, want %d", len(got), len(want))
		}
	})
}
