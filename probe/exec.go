package probe

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/host/script"
	"github.com/readyd/readyd/internal/host/shell"
	"github.com/readyd/readyd/internal/traffic/tally"
	"github.com/readyd/readyd/readiness"
)

// execProbe passes when a command exits as it should, and its output is as expected.
type execProbe struct {
	args      []*Text
	user, dir string
	env       map[string]*Text
	nagios    bool
	passing   []int // exit codes
	expect    expectation
	// pages are counted among requests, so that they fill no trial.
	pages    []tally.Target
	requests *ownRequests
}

func execHelp() config.Help {
	return config.Help{
		About: "A command exits 0, and prints what is expected.",
		Example: `command = ["/opt/shop/bin/migrate", "--status"]
expect = '^up to date$'`,
		Keys: map[string]string{
			"command": "A program and its arguments, or text for `sh`, which stops at the first line that fails.",
			"user":    "Who runs it, as a name or `UID:GID`; the agent must be root.",
			"dir":     "The working folder.",
			"env":     "More environment variables; it inherits none of the agent's.",
			"codes":   "The exit codes that pass: `\"plain\"` for 0, `\"nagios\"` to make 3 and above unknown, or a list.",
			"expect":  "A regexp that must be found in its standard output.",
			"forbid":  "A regexp that must be found nowhere in its standard output.",
		},
		Defaults: map[string]string{
			"user":  "the agent's",
			"dir":   "`/`",
			"codes": "`\"plain\"`",
		},
	}
}

func newExec(k *Keys) Checker {
	k.Declare(Traits{Script: true})
	k.RetrySlowly()
	k.Require("command")
	k.Expands("command", "env")
	refuseEmpty(k, "user", "dir")
	p := &execProbe{user: k.String("user", ""), dir: k.Path("dir"), env: map[string]*Text{}, expect: readExpectation(k)}
	command := k.Command("command")
	p.pages, p.requests = pagesAskedBy(strings.Join(command, " ")), &k.host.requests
	for i, arg := range command {
		if usesDeployment(arg) && i > 0 && isForShell(command[:i]) {
			// Pasted into the script, an id such as ~root would be expanded. A variable's value is not.
			k.requireDeployment()
			arg = shell.Rename(arg, "deployment", "READYD_DEPLOYMENT")
		}
		p.args = append(p.args, k.template(arg))
	}
	env := k.Secrets("env")
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			k.Errorf("env", `env has the name %q, which no variable can have; write env = { NAME = "value" }`, name)
		} else if name == "READYD_ROLE" || name == "READYD_DEPLOYMENT" {
			k.Errorf("env", "readyd sets %s itself; remove it from env", name)
		}
		p.env[name] = k.secretTemplate(env[name].Value)
	}
	p.readCodes(k)
	passesOnANo := k.probe.negate || slices.ContainsFunc(p.passing, func(code int) bool { return code != 0 }) || p.expect.onlyForbids()
	if passesOnANo && hidesErrors(strings.Join(command, " ")) {
		k.Errorf("command", "command hides its errors, so a check that breaks may pass as a clear no; remove 2>/dev/null, grep's -s or the like")
	}
	if !p.expect.isSet() || p.expect.onlyForbids() {
		refuseFinalFilter(k)
	}
	return p
}

// refuseFinalFilter is for a probe that nothing in the output must convince.
func refuseFinalFilter(k *Keys) {
	if filter := shell.FinalFilter(k.Written("command")); filter != "" {
		k.Errorf("command", `command ends in a pipe to %s, which succeeds even if the check before it fails; `+
			`drop the pipe, add expect, or write ["bash", "-o", "pipefail", "-c", "…"]`, filter)
	}
}

func (p *execProbe) readCodes(k *Keys) {
	if !k.Has("codes") || k.IsText("codes") && !strings.ContainsAny(k.String("codes", ""), "0123456789") {
		p.passing, p.nagios = []int{0}, k.Choice("codes", "plain", "plain", "nagios") == "nagios"
		return
	}
	k.Require("codes")
	for _, item := range k.Strings("codes") {
		code, err := strconv.ParseUint(strings.TrimSpace(item), 10, 8)
		if err != nil {
			k.Errorf("codes", `codes must be "plain", "nagios" or a list of exit codes from 0 to 255, as in [0, 2]`)
		} else if code == 126 || code == 127 {
			k.Errorf("codes", "exit %d means that a program could not be run, so it cannot pass; remove it", code)
		}
		p.passing = append(p.passing, int(code))
	}
}

func (p *execProbe) Check(ctx context.Context, in Input) Result {
	c := script.Command{Dir: p.dir, User: p.user, Env: scriptEnv(in)}
	for _, arg := range p.args {
		c.Args = append(c.Args, arg.Value())
	}
	for name, value := range p.env {
		c.Env = append(c.Env, name+"="+value.Value())
	}
	if p.expect.isSet() {
		c.MaxOutput = maxReply
	}
	for _, page := range p.pages {
		p.requests.note(in.Role, page)
	}
	ran := script.Run(ctx, c)
	r := p.judge(ran)
	r.Output = excerpt([]byte(ran.Output))
	return r
}

func (p *execProbe) judge(ran script.Result) Result {
	passes := slices.Contains(p.passing, ran.ExitCode)
	switch {
	case ran.ExitCode < 0 || couldNotFork(ran):
		return noExitCode(ran)
	case passes && ran.ExitCode != 0 && complains(ran):
		return Unknown("%s, but after an error of its own; see its output", ran.Cause)
	case passes && ran.Truncated && p.expect.isSet():
		return Fail("the output is over the limit of 1 MiB for expect, json and capture")
	case passes:
		return p.judgeOutput(ran)
	case ran.ExitCode == 0:
		return No("the command exited 0, which codes does not list")
	case !p.nagios:
		return scriptSaidNo(ran, "%s", ran.Cause)
	case ran.ExitCode == 1:
		return scriptSaidNo(ran, "%s (WARNING)", ran.Cause)
	case ran.ExitCode == 2:
		return scriptSaidNo(ran, "%s (CRITICAL)", ran.Cause)
	}
	return Unknown("%s (UNKNOWN)", ran.Cause)
}

// judgeOutput allows for a pipe, which exits 0 and prints nothing if its first command breaks.
func (p *execProbe) judgeOutput(ran script.Result) Result {
	r := p.expect.judge("the standard output", ran.Stdout)
	switch {
	case r.clearNo:
		r.clearNo = !complainsOnStderr(ran)
	case r.Outcome == readiness.Pass && p.expect.onlyForbids() && complainsOnStderr(ran):
		return Unknown("the command printed nothing that is forbidden, but after an error of its own; see its output")
	}
	return r
}
