package probe

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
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

// shell runs a script in the log's folder.
func (l watchedLog) shell(script string) {
	l.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = filepath.Dir(l.path)
	if output, err := cmd.CombinedOutput(); err != nil {
		l.t.Fatal(err, string(output))
	}
}

// awaitRead waits until the agent would have read the log between a prepare and its begin.
func (l watchedLog) awaitRead() {
	for _, open := range l.host.logs.all {
		open.CatchUp(l.t.Context())
	}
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
}

func TestALogThatPrepareCouldNotOpenIsUnknown(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'bad'")
	succeeds(t, os.Mkdir(l.path, 0o700))
	l.prepare()
	l.shell("rmdir shop.log; echo bad >shop.log")
	for range 2 {
		l.is("unknown", "could not look before the change")
		l.reload()
	}
	l.prepare()
	l.gets("fine\n")
	l.is("pass", "")
}

func TestLogWithLostLinesIsUnknown(t *testing.T) {
	for _, keys := range []string{"", "per = '.'\nmax = '1%'\nsamples = 1"} {
		synctest.Test(t, func(t *testing.T) {
			l := newWatchedLog(t, "forbid = 'bad'", keys)
			l.gets("old\n")
			l.prepare()
			l.reload()
			l.gets("bad\n")
			saveFile(t, l.path, "fine\n")
			if r := l.is("unknown", "may have been missed: it was emptied"); r.Gap != CouldNotLook {
				t.Errorf("the release is blamed: %+v", r)
			}
			l.reload()
			l.is("unknown", "may have been missed")
			l.in.Span.Stage = Sliding
			for range 5 {
				l.is("unknown", "may have been missed")
				time.Sleep(time.Minute)
			}
			l.is("pass", "")
		})
	}
}

func TestAForbiddenLineIsFinalHoweverItsFileGoes(t *testing.T) {
	for _, script := range []string{
		"true",
		"rm shop.log",
		"mkdir -p a/b; mv shop.log a/b/c; echo up >shop.log",
		"mv shop.log shop.1.log; gzip shop.1.log; echo up >shop.log",
		"gzip <shop.log >shop-2026-01-02.log.gz; : >shop.log",
	} {
		l := newWatchedLog(t, "forbid = '^ERROR '")
		l.gets("old\n")
		l.prepare()
		l.shell(`printf '\033[31mERROR\033[0m hunter2\n' >>shop.log; ` + script)
		if r := l.is("fail", "is 1,"); !r.Final || r.Output != "ERROR hunter2" {
			t.Errorf("after %s it gave %+v", script, r)
		}
	}
}

func TestAServiceMayEmptyItsLogAsItStarts(t *testing.T) {
	for _, start := range []string{"up\n", "", "up\nand more than there was\n"} {
		synctest.Test(t, func(t *testing.T) {
			l := newWatchedLog(t, "forbid = 'ERROR'")
			l.gets("up\nERROR\n")
			l.prepare()
			time.Sleep(time.Second)
			saveFile(t, l.path, start)
			l.is("pass", "")
		})
	}
}

func TestOldLinesStayOldInACopy(t *testing.T) {
	for _, script := range []string{"cp -r 1 2; ln -sfn 2 current", "cp -a 1 2; ln -sfn 2 current", "sed -i /secret/d 1/shop.log"} {
		l := newWatchedLog(t, "expect = 'listening'", "forbid = 'ERROR'")
		l.reload("shop.log", "current/shop.log")
		l.shell(`mkdir 1; ln -s 1 current; printf 'secret\nlistening\nERROR\n' >1/shop.log`)
		l.prepare()
		l.shell(script)
		l.is("fail", "no new line")
		l.shell("echo listening >>current/shop.log")
		l.is("pass", "")
	}
}

func TestForbidAloneNeedsASignThatTheLogIsTheServices(t *testing.T) {
	const unheard = "has no new line, and the service does not have it open"
	l := newWatchedLog(t, "forbid = 'hunter2'")
	l.gets("hunter2\n")
	l.is("pass", "") // without a prepare, what was written a moment ago is such a sign
	l.prepare()
	l.is("not yet", unheard)
	l.gets("fine\n")
	l.is("pass", "")
	l.reload()
	l.is("pass", "")

	succeeds(t, os.Chtimes(l.path, time.Time{}, time.Now().Add(-time.Hour)))
	l.in.Span = Span{ID: 7}
	l.is("not yet", unheard)
	l.starts("exec sleep 600")
	l.is("pass", "")

	l = newWatchedLog(t, "forbid = 'hunter2'", "may_be_silent = true")
	l.gets("")
	l.prepare()
	l.is("pass", "")
}

func TestLogIgnoresKnownHarmlessLines(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'ERROR'", "ignore = ['favicon', '^ERROR ${deployment} is new']")
	l.prepare()
	l.gets("ERROR no favicon\nERROR 1.4+2 is new\n")
	l.is("pass", "")
	l.gets("ERROR 1.4+20 is new\n")
	l.is("fail", "is 1,")
}

func TestLogTakesAPatternAndTheDeploymentInItsPath(t *testing.T) {
	for _, restart := range []bool{false, true} {
		l := newWatchedLog(t, "expect = 'up'", "forbid = 'ERROR'")
		l.reload("shop.log", "${deployment}/*.log")
		l.shell("mkdir 1.3; echo up >1.3/web.log")
		l.in.Deployment = ""
		l.prepare()
		l.in.Deployment = "1.4+2"
		if restart {
			l.reload()
		}
		l.shell("echo up ERROR >>1.3/web.log")
		l.is("not yet", "1.4+2/*.log: no such file")
		l.shell("mkdir 1.4+2; echo now up >1.4+2/web.log")
		l.is("pass", "")
		l.shell("echo ERROR >1.4+2/jobs.log")
		l.is("fail", "is 1,")
	}
}

func TestAFloodThatWaitsForTheIDIsReadAgain(t *testing.T) {
	l := newWatchedLog(t, "forbid = 'ERROR in ${deployment}'", "max = 1")
	l.gets("")
	l.prepare()
	l.gets(strings.Repeat("ERROR in 1.3\n", 100_000) + "ERROR in 1.4+2\nERROR in 1.4+2\n")
	l.awaitRead()
	l.is("fail", "is 2,")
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
