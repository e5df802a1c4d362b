package probe

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/readyd/readyd/internal/script"
	"github.com/readyd/readyd/readiness"
)

// newService picks the manager. Every key is read for both, so that one file
// serves machines with systemd and without.
func newService(t *Keys) Checker {
	t.Declare(Traits{Root: true})
	name := strings.TrimSpace(t.String("name", ""))
	manager := t.Choice("manager", "auto", "auto", "systemd", "sysv")
	path := t.Path("script")
	files := readDaemonFiles(t)
	if path == "" || manager == "systemd" || t.Has("name") {
		t.Require("name")
	}
	if len(name) > 255 || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("/*?[$", r) }) {
		t.Errorf("name", `name must name one service, as in "nginx" or "postgresql@15-main.service"`)
	}
	if manager == "systemd" && path != "" {
		t.Errorf("script", `script is never run under systemd; remove it, or write manager = "sysv"`)
	}
	if manager == "sysv" && len(files.newerThan) > 0 && files.pidfile == "" {
		t.Errorf("newer_than", "an init script does not tell when its service started; add pidfile")
	}
	if manager == "systemd" || manager == "auto" && name != "" && bootedWithSystemd() {
		return &unitProbe{daemonFiles: files, name: fullUnitName(name), bus: t.host.systemd}
	}
	t.Declare(Traits{Script: true})
	t.RetrySlowly()
	path = cmp.Or(path, "/etc/init.d/"+strings.TrimSuffix(name, ".service"))
	return &initScriptProbe{daemonFiles: files, path: path}
}

// bootedWithSystemd makes the same test as sd_booted(3).
func bootedWithSystemd() bool {
	_, err := os.Stat("/run/systemd/system/")
	return err == nil
}

// initScriptProbe passes when a SysV script's status exits 0, and the pidfile agrees.
type initScriptProbe struct {
	daemonFiles
	path string
}

func (p *initScriptProbe) Check(ctx context.Context, in Input) Result {
	ran := script.Run(ctx, script.Command{Args: []string{p.path, "status"}, Env: scriptEnv(in)})
	r := p.judge(ran)
	if r.Outcome != readiness.Pass {
		r.Output = excerpt([]byte(ran.Output))
	}
	return r
}

// judge reads the exit code as the LSB defines it.
func (p *initScriptProbe) judge(ran script.Result) Result {
	switch code := ran.ExitCode; {
	case code < 0:
		return noExitCode(ran)
	case code == 1 || code == 2:
		return scriptSaidNo(ran, "%s status exited %d: the service is dead", p.path, code)
	case code == 3:
		return scriptSaidNo(ran, "%s status exited 3: the service is not running", p.path)
	case code != 0:
		return Unknown("%s status exited %d: the script cannot tell", p.path, code)
	case p.pidfile == "" && len(p.newerThan) > 0:
		return Unknown("without systemd, newer_than needs a pidfile")
	case p.pidfile == "":
		return Pass()
	}
	daemon, r := p.readPidfile()
	if r.Outcome != readiness.Pass {
		// The script may be right, and the pidfile wrong.
		r.Cause, r.clearNo = p.path+" status exited 0, but "+r.Cause, false
		return r
	}
	return p.judgeProcess("the service", daemon)
}
