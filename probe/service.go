package probe

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/script"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/internal/host/sysv"
	"github.com/readyd/readyd/readiness"
)

func serviceHelp() config.Help {
	return config.Help{
		About: "A systemd unit or an init script's service is up and, if asked, has taken up the change.",
		Example: `name = "nginx"
listens = [80]
reloaded = ["/etc/nginx"]`,
		Keys: map[string]string{
			"name":    "The unit or init script; `.service` is implied, and under systemd it may be a pattern such as `worker@*`.",
			"min":     "How many units must match the pattern and pass.",
			"enabled": "It must also start at boot.",
			"manager": "What runs it; `auto` is systemd if the machine booted with it and `name` is set.",
			"script":  "The init script, which is not used under systemd.",
			"pidfile": "A file that must name a live process as well; without systemd, by default the one that the script names.",
		},
		Defaults: map[string]string{
			"script": "`/etc/init.d/NAME`",
			"name":   "required without `script`",
		},
	}
}

// newService picks the manager. Every key is read for both, so that one file
// serves machines with systemd and without.
func newService(t *Keys) Checker {
	t.Declare(Traits{Root: true})
	name := strings.TrimSpace(t.String("name", ""))
	manager := t.Choice("manager", "auto", "auto", "systemd", "sysv")
	file := t.Path("script")
	least, enabled := t.Int("min", 0, 1), t.Bool("enabled", false)
	d := readDaemon(t, name, file)
	if file == "" || manager == "systemd" || t.Has("name") {
		t.Require("name")
	}
	d.service = cmp.Or(strings.TrimSuffix(name, ".service"), path.Base(file))
	pattern := isUnitPattern(name)
	switch _, malformed := path.Match(name, ""); {
	case len(name) > 255 || pattern && malformed != nil || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '/' || r == '$' }):
		t.Errorf("name", `name must name one service, as in "nginx" or "postgresql@15-main.service", or be a pattern, as in "worker@*"`)
	case pattern && (manager == "sysv" || file != "" || d.pidfile != ""):
		t.Errorf("name", "a pattern matches systemd's units, and goes with no script or pidfile; name one service")
	case !pattern && least > 1:
		t.Errorf("min", `min counts the units that match a pattern; remove it, or write a name such as "worker@*"`)
	}
	if t.Has("enabled") && !enabled {
		t.Errorf("enabled", "enabled = false checks nothing, not even that the service is disabled; remove it")
	}
	if manager == "systemd" && file != "" {
		t.Errorf("script", `script is never run under systemd; remove it, or write manager = "sysv"`)
	}
	if key := d.keyThatNeedsAProcess(); manager == "sysv" && key != "" && d.pidfile == "" {
		t.Errorf(key, "%s needs the service's process, which an init script does not name; add pidfile", key)
	}
	if manager == "systemd" || pattern || manager == "auto" && name != "" && systemd.Booted() {
		return &unitProbe{daemon: d, name: systemd.FullName(name), pattern: pattern, min: least, enabled: enabled}
	}
	t.Declare(Traits{Script: true})
	t.RetrySlowly()
	file = cmp.Or(file, "/etc/init.d/"+strings.TrimSuffix(name, ".service"))
	return &initScriptProbe{daemon: d, path: file, enabled: enabled, findsPidfile: d.pidfile == ""}
}

func isUnitPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// initScriptProbe passes when a SysV script's status exits 0, and the pidfile agrees.
type initScriptProbe struct {
	*daemon
	path    string
	enabled bool
	// findsPidfile means that pidfile is not a key's value, but what the script names.
	findsPidfile bool
}

// findPidfile takes the script's pidfile once that has held an id, and keeps it while the
// script names it: a daemon that dies may take the file along.
func (p *initScriptProbe) findPidfile() {
	if pid, _ := procs.ReadPidfile(p.pidfile); pid != 0 {
		return
	}
	named := sysv.Pidfile(p.path, p.pidfile)
	if pid, _ := procs.ReadPidfile(named); pid == 0 && named != p.pidfile {
		named = ""
	}
	p.pidfile = named
}

func (p *initScriptProbe) Check(ctx context.Context, in Input) Result {
	if p.findsPidfile {
		p.findPidfile()
	}
	p.host.daemons.add(p.daemon, roleDaemon{role: in.Role, pidfile: p.pidfile})
	ran := script.Run(ctx, script.Command{Args: []string{p.path, "status"}, Env: scriptEnv(in)})
	r := p.judge(ctx, in, ran)
	if r.Outcome == readiness.Pass && p.enabled && !sysv.StartsAtBoot(path.Base(p.path)) {
		r = overrule(r, Fail("%s does not start at boot: no default runlevel links to it", p.path))
	}
	if r.Outcome != readiness.Pass {
		r.Output = excerpt([]byte(ran.Output))
	}
	return r
}

// judge reads the exit code as the LSB defines it.
func (p *initScriptProbe) judge(ctx context.Context, in Input, ran script.Result) Result {
	switch code := ran.ExitCode; {
	case code < 0:
		return noExitCode(ran)
	case code == 1 || code == 2:
		return p.withHolders(ctx, scriptSaidNo(ran, "%s status exited %d: the service is dead", p.path, code))
	case code == 3:
		return p.withHolders(ctx, scriptSaidNo(ran, "%s status exited 3: the service is not running", p.path))
	case code != 0:
		return Unknown("%s status exited %d: the script cannot tell", p.path, code)
	case p.pidfile == "" && p.keyThatNeedsAProcess() != "":
		return Unknown("without systemd, %s needs a pidfile, and readyd finds none in %s; add pidfile", p.keyThatNeedsAProcess(), p.path)
	case p.pidfile == "":
		return Pass()
	}
	main, r := p.readPidfile()
	if r.Outcome != readiness.Pass {
		// The script may be right, and the pidfile wrong.
		r.Cause, r.clearNo = p.path+" status exited 0, but "+r.Cause, false
		return p.withHolders(ctx, r)
	}
	return p.judgeTree(ctx, in, "the service", true, main)
}
