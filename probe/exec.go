package probe

import (
	"context"
	"slices"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/script"
	"github.com/readyd/readyd/readiness"
)

// execProbe passes when a command exits 0 and its output is as expected.
type execProbe struct {
	args      []string
	user, dir string
	env       map[string]config.Secret
	nagios    bool
	expect    expectation
}

func newExec(t *Keys) Checker {
	t.probe.Script = true
	t.Require("command")
	t.Expands("command", "env")
	refuseEmpty(t, "user", "dir")
	p := &execProbe{
		args:   t.Command("command"),
		user:   t.String("user", ""),
		dir:    t.Path("dir"),
		env:    t.Secrets("env"),
		nagios: t.Choice("codes", "plain", "plain", "nagios") == "nagios",
		expect: readExpectation(t),
	}
	for name := range p.env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			t.Errorf("env", `env has the name %q, which no variable can have; write env = { NAME = "value" }`, name)
		} else if name == "READYD_ROLE" || name == "READYD_DEPLOYMENT" {
			t.Errorf("env", "readyd sets %s itself; remove it from env", name)
		}
	}
	return p
}

func (*execProbe) costly() bool { return true }

func (p *execProbe) Check(ctx context.Context, in Input) Result {
	if in.Deployment == "" && slices.ContainsFunc(p.args, usesDeployment) {
		return noDeploymentYet()
	}
	if r := p.expect.bind(in.Deployment); r.Outcome != readiness.Pass {
		return r
	}
	c := script.Command{Dir: p.dir, User: p.user, Env: scriptEnv(in)}
	for _, arg := range p.args {
		c.Args = append(c.Args, withDeployment(arg, in.Deployment))
	}
	for name, secret := range p.env {
		value, r := expandSecret(secret, in.Deployment)
		if r.Outcome != readiness.Pass {
			return r
		}
		c.Env = append(c.Env, name+"="+value)
	}
	if p.expect.isSet() {
		c.MaxOutput = maxReply
	}
	ran := script.Run(ctx, c)
	r := p.judge(ran, in.Deployment)
	r.Output = excerpt([]byte(ran.Output))
	return r
}

func (p *execProbe) judge(ran script.Result, deployment string) Result {
	switch {
	case ran.ExitCode < 0:
		return noExitCode(ran)
	case ran.ExitCode == 0 && ran.Truncated && p.expect.isSet():
		return Fail("the output is over the limit of 1 MiB for expect, json and capture")
	case ran.ExitCode == 0:
		return p.expect.judge("the standard output", ran.Stdout, deployment)
	case !p.nagios:
		return No("%s", ran.Cause)
	case ran.ExitCode == 1:
		return No("%s (WARNING)", ran.Cause)
	case ran.ExitCode == 2:
		return No("%s (CRITICAL)", ran.Cause)
	}
	return Unknown("%s (UNKNOWN)", ran.Cause)
}

func scriptEnv(in Input) []string {
	return []string{"READYD_ROLE=" + in.Role, "READYD_DEPLOYMENT=" + in.Deployment}
}

// noExitCode is the result of a script that gave no answer of its own.
func noExitCode(ran script.Result) Result {
	if ran.TimedOut {
		return Fail("%s", ran.Cause)
	}
	return Unknown("%s", ran.Cause)
}
