package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
)

// subject is a probe under test, made from the keys of its table.
type subject struct {
	*Probe
	keys string
	in   Input
}

func loadKeys(t testing.TB, host *Host, keys string) (p *Probe, err error) {
	t.Helper()
	if !strings.Contains(keys, "timeout") {
		keys += "\ntimeout = 60"
	}
	path := saveFile(t, filepath.Join(t.TempDir(), "readyd.toml"), "[role.web.probe.p]\n"+keys)
	_, err = config.Load(path, func(c *config.Config) {
		if len(c.Roles) > 0 {
			p = Builtin().New(c.Roles[0].Probes[0], host)
		}
	})
	return p, err
}

func newSubject(t testing.TB, keys ...string) *subject {
	t.Helper()
	host := NewHost()
	t.Cleanup(host.Close)
	return subjectOn(t, host, keys...)
}

func subjectOn(t testing.TB, host *Host, keys ...string) *subject {
	t.Helper()
	s := &subject{keys: strings.Join(keys, "\n"), in: Input{Role: "web", Deployment: "1.4+2"}}
	var err error
	if s.Probe, err = loadKeys(t, host, s.keys); err != nil {
		t.Fatal(err)
	}
	return s
}

// gives runs the probe once. Tests put "hunter2" in all that a cause must not quote.
func (s *subject) gives(t testing.TB, want readiness.Result, cause string) Result {
	t.Helper()
	r := s.Run(t.Context(), s.in)
	if r.Outcome != want || !strings.Contains(r.Cause, cause) || strings.Contains(r.Cause, "hunter2") {
		t.Errorf("%s\ngave %s (%s), want %s (%s)", s.keys, r.Outcome, r.Cause, want, cause)
	}
	return r
}

func (s *subject) passes(t testing.TB) Result {
	t.Helper()
	return s.gives(t, readiness.Pass, "")
}

// comesTo runs the probe until it gives the result.
func (s *subject) comesTo(t testing.TB, want readiness.Result, cause string) Result {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		r := s.Run(t.Context(), s.in)
		if r.Outcome == want && strings.Contains(r.Cause, cause) {
			return r
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s\nstill gives %s (%s), want %s (%s)", s.keys, r.Outcome, r.Cause, want, cause)
		}
	}
}

// sight is what a run is expected to see. It decides the result with negate and without.
type sight struct{ plain, negated readiness.Result }

var (
	seesIt      = sight{readiness.Pass, readiness.Fail}
	seesItIsNot = sight{readiness.Fail, readiness.Pass}
	seesAMess   = sight{readiness.Fail, readiness.Unknown}
	seesNothing = sight{readiness.Unknown, readiness.Unknown}
)

func (s sight) with(t *testing.T, cause string, keys ...string) Result {
	t.Helper()
	newSubject(t, append(keys, "negate = true")...).gives(t, s.negated, "")
	return newSubject(t, keys...).gives(t, s.plain, cause)
}

func keyIs(key, value string) string { return key + " = '''" + value + "'''" }

// saveFile makes the file executable if it starts with #!.
func saveFile(t testing.TB, path, content string) string {
	t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	succeeds(t, os.MkdirAll(filepath.Dir(path), 0o755))
	succeeds(t, os.WriteFile(path, []byte(content), mode))
	return path
}

func succeeds(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMistakesInKeys(t *testing.T) {
	const tcp, web, run = "type = 'tcp'\naddress = 'a:1'\n", "type = 'http'\nurl = 'http://a'\n", "type = 'exec'\ncommand = 'true'\n"
	for keys, want := range map[string]string{
		"type = 'tcp'":                               "address is missing",
		"type = 'tcp'\naddress = 'cache'":            "HOST:PORT",
		"type = 'tcp'\naddress = 'a:70000'":          "HOST:PORT",
		"type = 'tcp'\naddress = 'unix:run/s'":       "unix:/PATH",
		tcp + "expect = '+PONG'":                     ":4: [role.web.probe.p] expect is not a valid regexp",
		tcp + "expect = ''":                          "expect is empty",
		"type = 'http'":                              "url is missing",
		"type = 'http'\nurl = 'a:80/x'":              "not a valid URL",
		web + "status = 20":                          "status must hold",
		web + "status = '300-200'":                   "status must hold",
		web + "status = []":                          "status is empty",
		web + "method = 'GET /'":                     "one word",
		web + "method = 'head'\nexpect = 'x'":        "no body",
		web + "tls = true":                           "no effect",
		web + "password = 'x'":                       "user is missing",
		web + "headers = { 'A b' = 'x' }":            "not a header's name",
		web + "headers = { a = 'x', A = 'y' }":       "twice",
		web + "headers = { content-length = 1 }":     "frames the request",
		web + "json = { a = nan }":                   "that JSON can hold",
		web + "capture = { 'a b' = 'c' }":            "not a valid name",
		web + "capture = { a = 1 }":                  "must be a JSON path",
		"type = 'exec'":                              "command is missing",
		run + "codes = 'nagois'":                     `did you mean "nagios"`,
		run + "env = { READYD_DEPLOYMENT = '1' }":    "sets READYD_DEPLOYMENT itself",
		"type = 'process'":                           "add name, cmdline or pidfile",
		"type = 'process'\nname = ''":                "name is empty",
		"type = 'process'\npidfile = ''":             "pidfile is empty",
		"type = 'process'\nname = '/usr/sbin/nginx'": `write "nginx"`,
		"type = 'process'\npidfile = '/p'\nmin = 2":  "one process",
		web + "json = {}":                            "would check nothing",
		web + "socket = ''":                          "socket is empty",
		run + "user = ''":                            "user is empty",
		"type = 'process'\nname = 'a'\nuser = ''":    "user is empty",
		"type = 'service'":                           "name is missing",
		"type = 'service'\nname = 'ph p'":            "one service",
		"type = 'service'\nname = 'a'\nmanager = 'sysv'\nnewer_than = '/f'": "add pidfile",
		"type = 'service'\nname = 'a'\nmanager = 'systemd'\nscript = '/f'":  "never run under systemd",
	} {
		if _, err := loadKeys(t, NewHost(), keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", keys, err, want)
		}
	}
}

func TestDeploymentVariableBeforeAnyBegin(t *testing.T) {
	for _, keys := range []string{
		"type = 'tcp'\naddress = '127.0.0.1:1'\nexpect = '${deployment}'",
		"type = 'tcp'\naddress = '127.0.0.1:1'\nsend = '${deployment}'",
		"type = 'http'\nurl = 'http://127.0.0.1:1'\njson = { v = 'v${deployment}' }",
		"type = 'http'\nurl = 'http://127.0.0.1:1/${deployment}'",
		"type = 'exec'\ncommand = 'true'\nexpect = '${deployment}'",
		"type = 'exec'\ncommand = 'echo | grep \"${deployment}\"'",
		"type = 'process'\ncmdline = '${deployment}'",
		"type = 'exec'\ncommand = 'false'\nenv = { A = '${deployment}' }",
		"type = 'http'\nurl = 'http://127.0.0.1:1'\nheaders = { A = '${deployment}' }",
	} {
		s := newSubject(t, keys, "negate = true")
		s.in.Deployment = ""
		s.gives(t, readiness.Unknown, "no deployment has begun")
	}
}

func TestVariablesThatNothingWouldReplace(t *testing.T) {
	const process, web, run = "type = 'process'\n", "type = 'http'\nurl = 'http://a'\n", "type = 'exec'\n"
	const unsupported, misspelt = "cannot use ${deployment}", "misspelt ${deployment}"
	for keys, want := range map[string]string{
		process + "pidfile = '/run/${deployment}.pid'":                      ":3: [role.web.probe.p] pidfile " + unsupported,
		process + "name = 'shop-${deployment}'":                             unsupported,
		process + "name = 'a'\nnewer_than = ['/a', '/${deploy}']":           unsupported,
		process + "pidfile = '${HOME}/pid'":                                 "holds ${HOME}",
		process + "cmdline = 'shop ${deploy}'":                              misspelt,
		process + "cmdline = 'shop $deployment'":                            misspelt,
		process + "cmdline = 'shop ${deployment'":                           misspelt,
		process + "cmdline = 'shop ${version}'":                             "holds ${version}",
		"type = 'tcp'\naddress = 'unix:/run/${deployment}'":                 unsupported,
		"type = 'http'\nurl = 'http://a/${DEPLOYMENT}'":                     misspelt,
		web + "json = { v = '${ deployment }' }":                            misspelt,
		web + "json = { '${deployment}' = true }":                           "a name in json " + unsupported,
		web + "capture = { v = '${deployment}' }":                           unsupported,
		web + "send = 'hunter2 ${deploymnet}'":                              misspelt,
		web + "headers = { A = '${deployment_id}' }":                        misspelt,
		web + "headers = { A = { file = '/${deployment}' } }":               unsupported,
		web + "user = 'u'\npassword = 'hunter2${deployment}'":               unsupported,
		run + "command = 'true'\ndir = '/opt/${deployment}'":                unsupported,
		run + "command = 'grep -r \"${deploy}\" . /opt'":                    misspelt,
		run + "command = ['grep', '${Deployment}']":                         misspelt,
		run + "command = 'test ${HOME} ${DEPLOY_DIR} ${READYD_DEPLOYMENT}'": "",
		run + "command = 'deploy=$(cat /v); test ${deploy}'":                "",
		run + "command = 'read -r deploy </v; test $deploy'":                "",
		run + "command = '. /etc/default/shop; test ${DEPLOYMENT}'":         "",
		run + "command = 'test ${DEPLOY}'\nenv = { DEPLOY = 'a' }":          "",
		web + "user = 'u'\npassword = 'a${b}$c'":                            "",
		web + `expect = '\${version}|^ok$|a$b'`:                             "",
	} {
		_, err := loadKeys(t, NewHost(), keys)
		if got := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s\ngave %v, want %q", keys, err, want)
		}
	}
}
