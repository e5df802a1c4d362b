package probe

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

type watchedLog struct {
	*spanned
	path string
}

func newWatchedLog(t *testing.T, keys ...string) watchedLog {
	path := filepath.Join(t.TempDir(), "shop.log")
	return watchedLog{newSpanned(t, append(keys, "type = 'log'", keyIs("path", path))...), path}
}

func (l watchedLog) gets(text string) {
	f, err := os.OpenFile(l.path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	succeeds(l.t, err)
	defer f.Close()
	_, err = f.WriteString(text)
	succeeds(l.t, err)
}

func TestLogJudgesOnlyThisDeploymentsLines(t *testing.T) {
	l := newWatchedLog(t, "expect = '^shop ${deployment} is up$'", "forbid = 'hunter2'")
	l.gets("shop 1.4+2 is up\nhunter2 of old\n")
	l.prepare()
	l.is("fail", "no new line")
	l.gets("shop 1x4+2 is up\nshop 1.4+2 is up")
	l.is("fail", "no new line")
	l.gets("\r\n")
	l.is("pass", "")
	l.gets("hunter2 anew\n")
	if r := l.is("fail", "match forbid is 1, over max = 0"); r.Output != "hunter2 anew" {
		t.Errorf("the output is %q", r.Output)
	}
	l.in.Span = Span{ID: 9}
	l.is("fail", "no new line")
}

func TestLogOutlastsTheAgent(t *testing.T) {
	l := newWatchedLog(t, "expect = 'up'", "forbid = 'hunter2'", "max = 2")
	l.gets("hunter2\n")
	l.is("fail", "no new line")
	l.gets("up\nhunter2\nhunter2\n")
	l.reload()
	l.is("pass", "")
	l.reload()
	l.is("pass", "")
	l.gets("hunter2\n")
	l.is("fail", "is 3")
	succeeds(t, os.Truncate(l.path, 0))
	l.reload()
	l.is("fail", "is 3")
}

func TestLogWritesNothingWhileAllIsWell(t *testing.T) {
	l := newWatchedLog(t, "expect = 'up'", "forbid = ' 500'", "per = 'GET'", "max = '1%'")
	l.prepare()
	l.is("not yet", "no such file")
	l.gets("up\n")
	l.is("not yet", "only 0 of 100")
	for _, l.in.Span.Stage = range []Stage{Starting, Starting, Sliding, Sliding} {
		l.gets(strings.Repeat("GET 200\n", 200) + "GET 500\n")
		l.is("pass", "")
	}
	l.reload()
	l.is("pass", "")
	if l.writes != 2 {
		t.Errorf("%d writes, want one for the start and one for the match", l.writes)
	}
	l.gets(strings.Repeat("GET 500\n", 100))
	l.is("fail", "100 in 100, in the last 5m")
	l.reload()
	l.is("fail", "100 in 100")
}

func TestLogAfterAnEditOfItsPatterns(t *testing.T) {
	l := newWatchedLog(t, "expect = 'one'", "forbid = 'bad'")
	l.gets("two\nworse\n")
	l.prepare()
	l.gets("one\nbad\n")
	l.is("fail", "forbid")
	l.reload("'one'", "'two'", "'bad'", "'worse'")
	l.is("fail", "no new line")
	l.gets("two\nthree\n")
	l.is("pass", "")

	l.in.Span.Stage = Sliding
	l.reload("'two'", "'three'", "'worse'", "'bad'")
	l.is("pass", "")
	l.reload("'three'", "'four'")
	l.is("fail", "no new line")
	l.in.Span.Memo = ""
	l.reload("'four'", "'one'")
	l.is("pass", "")
}

func TestLogOnTrialWaitsForItsLine(t *testing.T) {
	l := newWatchedLog(t, "expect = 'paid'")
	l.gets("paid\n")
	l.in.Span.Stage = OnTrial
	l.is("not yet", "in this trial")
	l.gets("paid\n")
	l.is("pass", "")
}

func TestLogThatCannotBeReadNeverPasses(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'bad'")
	l.is("not yet", "no such file")
	l.in.Span.Stage = Sliding
	l.is("unknown", "no such file")
	succeeds(t, syscall.Mkfifo(l.path, 0o600))
	l.is("unknown", "not a regular file")
	if _, err := l.Prepare(t.Context(), l.in); err == nil {
		t.Error("a pipe was prepared")
	}
}

func TestLogSaysWhenLinesWereLost(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'bad'")
	l.gets("old\n")
	l.prepare()
	l.gets("bad\n")
	saveFile(t, l.path+".1.gz", strings.Repeat("z", 100))
	succeeds(t, os.Truncate(l.path, 0))
	l.is("unknown", "delaycompress")
	l.reload()
	l.is("unknown", "delaycompress")
	l.in.Span.Stage = Sliding
	if r := l.is("pass", ""); r.Values["lines_lost"] == "" {
		t.Errorf("the values are %v", r.Values)
	}
}

func TestLogSaysThatItHasJudgedNoLine(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'hunter2'")
	l.gets("hunter2\n")
	if r := l.is("pass", ""); !strings.HasPrefix(r.Values["lines"], "none judged") {
		t.Errorf("the values are %v", r.Values)
	}
	l.gets("fine\n")
	if r := l.is("pass", ""); r.Values["lines"] != "" {
		t.Errorf("after a line, the values are %v", r.Values)
	}
}

func TestLogThatIsNoTextDoesNotPass(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'ERROR'")
	l.gets("\xff\xfe")
	l.prepare()
	l.gets("E\x00R\x00R\x00O\x00R\x00\n\x00")
	l.is("unknown", "as in UTF-16")

	l = newWatchedLog(t, "forbid = 'ERROR'")
	l.prepare()
	l.gets("one\nodd \x00 byte\ntwo\n")
	l.is("pass", "")
}

func TestLogSaysWhenItMayHaveBeenRewritten(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'ERROR'")
	l.gets("ERROR\n")
	l.prepare()
	says := func(want bool) {
		t.Helper()
		if r := l.is("pass", ""); (r.Values["rewritten"] != "") != want {
			t.Errorf("the values are %v", r.Values)
		}
	}
	for range 2 { // before the first run, and between two
		letTicksPass()
		text, err := os.ReadFile(l.path)
		succeeds(t, errors.Join(err, os.WriteFile(l.path, text, 0o600)))
		says(true)
		says(true)
		l.gets("more\n")
		says(false)
		says(false)
	}
}
