package probe

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/readiness"
)

const execType = "type = 'exec'"

func TestExecExitCodes(t *testing.T) {
	seesIt.with(t, "", execType, "command = ['true']")
	if r := seesItIsNot.with(t, "exited 3", execType, "command = 'echo hunter2 >&2; exit 3'"); r.Output != "hunter2\n" {
		t.Errorf("output is %q", r.Output)
	}
	seesItIsNot.with(t, "WARNING", execType, "command = 'exit 1'", "codes = 'nagios'")
	seesItIsNot.with(t, "CRITICAL", execType, "command = 'exit 2'", "codes = 'nagios'")
	seesNothing.with(t, "UNKNOWN", execType, "command = 'exit 3'", "codes = 'nagios'")
	seesNothing.with(t, "SIGKILL", execType, "command = 'kill -9 $$'")
	seesAMess.with(t, "did not finish in time", execType, "command = 'sleep 600 & sleep 600'", "timeout = '50ms'")
}

func TestExecThatCannotRunIsUnknown(t *testing.T) {
	dir := t.TempDir()
	seesNothing.with(t, "is missing", execType, keyIs("command", dir+"/absent"))
	seesNothing.with(t, "is not executable", execType, keyIs("command", saveFile(t, dir+"/plain", "exit 0\n")))
	seesNothing.with(t, "CRLF", execType, keyIs("command", saveFile(t, dir+"/dos", "#!/bin/sh\r\nexit 0\r\n")))
	seesNothing.with(t, "cannot read the secret file", execType, "command = 'false'", "env = { A = { file = 'absent' } }")
	seesNothing.with(t, "no user", execType, "command = 'false'", "user = 'no-such-user'")
}

func TestExecEnvironment(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "/run/notify")
	secret := saveFile(t, filepath.Join(t.TempDir(), "secret"), "hunter2\n")
	newSubject(t, execType, "dir = '/usr'", "env = { A = { file = '"+secret+"' } }",
		keyIs("command", `test "$READYD_ROLE $READYD_DEPLOYMENT ${deployment} $PWD $A ${NOTIFY_SOCKET-none}" = "web 1.4+2 1.4+2 /usr hunter2 none"`)).passes(t)
}

func TestExecEnvironmentTakesTheDeployment(t *testing.T) {
	seesIt.with(t, "", execType, "env = { A = 'v${deployment}' }", keyIs("command", `test "$A" = v1.4+2`))
}

func TestExecFindsARelativeProgram(t *testing.T) {
	// Each temporary folder of a test is beside the others, and so beside the configuration's.
	dir := filepath.Dir(saveFile(t, filepath.Join(t.TempDir(), "my check"), "#!/bin/sh\npwd\n"))
	seesIt.with(t, "", execType, "command = ['../"+filepath.Base(dir)+"/my check']", "expect = '^/$'")
	seesIt.with(t, "", execType, "command = ['./my check']", keyIs("dir", dir))
	seesNothing.with(t, "an item of its own", execType, "command = ['/bin/echo hunter2 /tmp']")
	succeeds(t, os.Mkdir(dir+"/a b", 0o755))
	seesNothing.with(t, "/a b/absent is missing", execType, "command = ['"+dir+"/a b/absent']")
}

func TestOneLineStopsAtTheFirstCommandThatFails(t *testing.T) {
	for _, line := range []string{"false; true", "true; false >&2 ; true", "echo a | grep -q b; true", "! true; true"} {
		seesItIsNot.with(t, "exited 1", execType, keyIs("command", line))
	}
	for _, line := range []string{
		"false || true; true", "false && exit 1; true", "n=$(false); true", "false; test $? = 1", "set +e; false; true", "false & wait; true",
		`test 'a; b' = "a; b"; true`,
	} {
		seesIt.with(t, "", execType, keyIs("command", line))
	}
}

func TestAPipeThatCannotFailIsRefused(t *testing.T) {
	for keys, refused := range map[string]bool{
		"command = 'false | cat'":                                 true,
		"command = 'cd /; true && false | sort | /bin/tail -n 1'": true,
		"command = 'false | jq .ok'":                              true,
		"command = 'false | sort'\nforbid = 'x'":                  true,
		"command = 'false | wc -l'\nexpect = '^3$'":               false,
		"command = 'false | jq -re .ok'":                          false,
		"command = 'false | tail -n 1 | grep -q ok'":              false,
		"command = 'false | awk \"END { exit !NR }\"'":            false,
		"command = 'cat /etc/hostname'":                           false,
		"command = ['bash', '-o', 'pipefail', '-c', 'false|cat']": false,
	} {
		_, err := loadKeys(t, NewHost(), execType+"\n"+keys)
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "ends in a pipe to") {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

func TestExecOutput(t *testing.T) {
	seesIt.with(t, "", execType, "command = 'echo 1.4+2'", "expect = '^${deployment}$'")
	seesItIsNot.with(t, "does not match '^1.4+2$'", execType, "command = 'echo hunter2; echo 1.4+2 >&2'", "expect = '^${deployment}$'")
	seesItIsNot.with(t, "exited 1", execType, "command = 'echo ok; false'", "expect = 'ok'")
	if r := seesIt.with(t, "", execType, "command = 'seq 20000; echo done'", "expect = 'done'"); len(r.Output) > maxOutput {
		t.Errorf("kept %d bytes", len(r.Output))
	}
	seesIt.with(t, "", execType, "command = 'head -c 2000000 /dev/zero'")
	seesAMess.with(t, "1 MiB", execType, "command = 'echo ok; head -c 2000000 /dev/zero'", "expect = 'ok'")
}

func TestCapture(t *testing.T) {
	command := keyIs("command", `echo warning >&2; echo '{"build":{"version":"1.3","id":18446744073709551615},"long":"`+strings.Repeat("x", 257)+`"}'`)
	r := seesItIsNot.with(t, `build.version in the standard output is not "1.4+2"`, execType, command,
		"json = { build.version = '${deployment}' }", "capture = { version = 'build.version', id = 'build.id' }")
	if !maps.Equal(r.Values, map[string]string{"version": "1.3", "id": "18446744073709551615"}) {
		t.Errorf("values are %v", r.Values)
	}
	seesAMess.with(t, "has no commit", execType, command, "capture = { a = 'commit' }")
	seesAMess.with(t, "256 bytes", execType, command, "capture = { a = 'long' }")
}

func TestExecListedCodes(t *testing.T) {
	seesIt.with(t, "", execType, "command = 'echo ok; exit 2'", "codes = [0, 2]", "expect = 'ok'")
	seesIt.with(t, "", execType, "command = 'exit 1'", "codes = 1")
	seesItIsNot.with(t, "does not match", execType, "command = 'exit 2'", "codes = [0, 2]", "expect = 'ok'")
	seesItIsNot.with(t, "exited 1", execType, "command = 'exit 1'", "codes = [0, 2]")
	seesItIsNot.with(t, "exited 0", execType, "command = 'true'", "codes = [2]")
	seesNothing.with(t, "an error of its own", execType, "command = 'if then'", "codes = [0, 2]")
}

func TestExecErrorOfTheCheckItselfIsNoClearNo(t *testing.T) {
	for _, line := range []string{"if then", "cd /absent", "cat </absent", "no-such-program | grep x", "grep -q x /absent", "[ 1 -eq a ]", "sh -c 'kill -9 $$'; exit", "timeout 0.01 sleep 600"} {
		seesAMess.with(t, "exited", execType, keyIs("command", line+" "))
	}
	seesItIsNot.with(t, "exited 2", execType, "command = 'ls /absent'")
}

func TestExecGetsTheTimeOfBegin(t *testing.T) {
	s := newSubject(t, execType, `command = 'echo "[$READYD_BEGAN_AT]"'`, `expect = '^\[2030-01-02T02:04:05Z\]$'`)
	if r := s.Run(t.Context(), s.in); r.Output != "[]\n" {
		t.Errorf("before any begin it is %q", r.Output)
	}
	s.in.BeganAt = time.Date(2030, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600))
	s.passes(t)
}

func TestAScriptsOwnErrorIsSeenWhereverItComes(t *testing.T) {
	const broken = "grep -q x /no/such/file"
	for _, command := range []string{"seq 5000; sleep 0.05; " + broken, "printf 'looking: '; sleep 0.05; " + broken} {
		seesAMess.with(t, "exited 2", "type = 'exec'", keyIs("command", command+" "))
	}
	// A pipe exits as its last command does.
	piped := keyIs("command", "grep x /no/such/file | sort")
	seesAMess.with(t, "does not match", "type = 'exec'", piped, "expect = 'x'")
	seesNothing.with(t, "an error of its own", "type = 'exec'", keyIs("command", "for x in $(grep x /no/such/file); do echo $x; done"), "forbid = 'x'")
	seesIt.with(t, "", "type = 'exec'", keyIs("command", "echo Permission denied"), "forbid = 'x'")
}

func TestSeveralLinesStopAtTheFirstThatFails(t *testing.T) {
	for command, want := range map[string]readiness.Result{
		"false\ntrue":                                readiness.Fail,
		"false && true\ntrue":                        readiness.Fail,
		"! true # a comment\n\ntrue":                 readiness.Fail,
		"for i in 1; do\nfalse\ntrue\ndone":          readiness.Fail,
		"! cat <<END\na && b\nEND\ntrue":             readiness.Fail,
		"false || true\n! false\ntrue &&\ntrue":      readiness.Pass,
		"if false; then exit 1; fi\ntrue":            readiness.Pass,
		"a='x\n! y'\ntest ${#a} = 5":                 readiness.Pass,
		"set +e\nfalse\ntest $? = 1":                 readiness.Pass,
		"false; test $? = 1\n":                       readiness.Pass,
		"test \\\n1 = 1\ngrep -q b <<END\nb\nEND\n:": readiness.Pass,
	} {
		cause := map[readiness.Result]string{readiness.Fail: "exited 1"}[want]
		newSubject(t, "type = 'exec'", keyIs("command", command)).gives(t, want, cause)
	}
}

func TestTheIDStaysTextInAShell(t *testing.T) {
	for _, command := range []string{
		`'echo ${deployment}'`, `'a=${deployment}; echo "$a"'`, `"echo '${deployment}'"`, `'echo "$(echo ${deployment})"'`,
		`"true\ncat <<END\n${deployment}\nEND"`, `['sh', '-ec', 'echo ${deployment}']`, `['echo', '${deployment}']`,
	} {
		s := newSubject(t, "type = 'exec'", "command = "+command)
		s.in.Deployment = "~root"
		if got := s.passes(t).Output; got != "~root\n" {
			t.Errorf("%s printed %q", command, got)
		}
	}
}
