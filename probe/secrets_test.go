package probe

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
)

func TestOutputShowsNoKnownSecret(t *testing.T) {
	file := saveFile(t, t.TempDir()+"/secret", "hunter2&file\n")
	t.Setenv("PROBE_TEST_SECRET", "hunter2env")
	env := `env = { A = { file = "` + file + `" }, B = { env = "PROBE_TEST_SECRET" }, DB_PASSWORD = "hunter2", DSN = "db://u:hunter3@db/shop", MODE = "live", V = "shop-release-${deployment}" }`
	for command, want := range map[string]string{
		`echo $A $B $DB_PASSWORD $DSN $MODE $V`: "[secret] [secret] [secret] [secret] live shop-release-1.4+2\n",
		`echo hunter2%26file >&2`:               "[secret]\n",
		`printf '%4090s%s' '' $B`:               strings.Repeat(" ", 4090) + "[se…",
	} {
		if got := newSubject(t, "type = 'exec'", env, keyIs("command", command+" ")).passes(t).Output; got != want {
			t.Errorf("%s printed %q", command, strings.TrimSpace(got))
		}
	}
	captures := newSubject(t, "type = 'exec'", env, `command = 'echo "{\"a\": \"$DB_PASSWORD\"}"'`, "capture = { a = 'a' }")
	if r := captures.gives(t, readiness.Unknown, "holds a secret"); len(r.Values) > 0 {
		t.Errorf("it publishes %v", r.Values)
	}
}

func TestOneProbeHidesTheSecretsOfAnother(t *testing.T) {
	const leak = "login hunter2, Basic dTpodW50ZXIy, ?api_key=opensesame"
	types := Builtin()
	types["leaky"] = Type{New: func(*Keys) Checker {
		return CheckFunc(func(context.Context, Input) Result {
			return Result{Outcome: readiness.Fail, Output: leak, Findings: []readiness.Finding{{Detail: leak}}}
		})
	}}
	path := saveFile(t, filepath.Join(t.TempDir(), "readyd.toml"), "[role.web.probe]\na.type = 'leaky'\n"+
		"b = { type = 'http', url = 'http://localhost/?api_key=opensesame', user = 'u', password = 'hunter2' }")
	var leaky *Probe
	_, err := config.Load(path, func(c *config.Config) {
		leaky = types.New(c.Roles[0].Probes[0], NewHost())
		types.New(c.Roles[0].Probes[1], NewHost())
	})
	succeeds(t, err)
	const want = "login [secret], Basic [secret], ?api_key=[secret]"
	if r := leaky.Run(t.Context(), Input{}); r.Output != want || r.Findings[0].Detail != want {
		t.Errorf("got %+v", r)
	}
}
