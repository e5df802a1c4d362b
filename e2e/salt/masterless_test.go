//go:build e2e

package salt_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// machine is a minion with no master, no systemd, and an /etc/init.d of its own.
type machine struct {
	version
	*lab.Agent
	home string
}

// withoutSystemd hides systemctl too, or Salt would take the machine for an image and start nothing.
const withoutSystemd = `mount --bind "$0/init.d" /etc/init.d
mount -t tmpfs tmpfs /run
mkdir /run/upper /run/work
mount -t overlay overlay -o lowerdir=/usr/bin,upperdir=/run/upper,workdir=/run/work /usr/bin
rm -f /usr/bin/systemctl
exec "$@"`

func TestMasterless(t *testing.T) { eachVersion(t, masterlessSteps) }

func masterlessSteps(t *testing.T, v version) {
	m := &machine{v, lab.Isolated(t).StartAgent(t, ""), lab.Dir(t)}
	m.installWithSPM(t)
	t.Run("one switch verifies every service", m.services)
	t.Run("a change is prepared, and its trial outlasts the default time-out", m.trial)
	t.Run("no gate begins beside a parallel state", m.parallel)
	t.Run("the gate judges late changes, and only the orchestrated role", m.late)
	t.Run("an old readyd is called that", m.tooOld)
}

func (m *machine) installWithSPM(t *testing.T) {
	writeYAML(t, m.home+"/master", object{"root_dir": m.home})
	writeYAML(t, m.home+"/spm", object{
		"root_dir": m.home, "formula_path": m.home + "/srv/salt", "pillar_path": m.home + "/srv/pillar", "reactor_path": m.home + "/srv/reactor",
		"spm_build_dir": m.home + "/built", "spm_cache_dir": m.home + "/spm-cache", "spm_db": m.home + "/spm-cache/packages.db",
		"spm_logfile": m.home + "/spm.log", "spm_repos_config": m.home + "/spm.repos", "spm_share_dir": m.home + "/share",
	})
	m.useBinary(t, lab.Binary(t))
	spm := m.program(t, "spm")
	m.Node.Run(t, spm, "-c", m.home, "build", lab.Root(t)+"/packaging/salt").Expect(t, 0)
	version := strings.TrimSpace(read(lab.Root(t) + "/VERSION"))
	m.Node.Run(t, spm, "-c", m.home, "-y", "local", "install", m.home+"/built/readyd-"+version+"-1.spm").Expect(t, 0)
	m.call(t, "saltutil.sync_all").Expect(t, 0, "states.readyd")
}

func (m *machine) useBinary(t *testing.T, binary string) {
	t.Helper()
	writeYAML(t, m.home+"/minion", object{
		"root_dir": m.home, "id": "alone", "file_client": "local", "enable_fqdns_grains": false, "enable_gpu_grains": false,
		"file_roots": object{"base": []string{m.home + "/srv/salt"}},
		"readyd":     object{"binary": binary, "socket": m.Socket, "config_dir": m.ConfigDir},
	})
}

func (m *machine) call(t *testing.T, args ...string) lab.Result {
	t.Helper()
	// Salt asks SysV init for the runlevel, and these are stand-ins for that and for service(8).
	lab.WriteFile(t, m.home+"/bin/runlevel", "#!/bin/sh\necho N 2\n")
	lab.WriteFile(t, m.home+"/bin/service", "#!/bin/sh\nexec /etc/init.d/\"$1\" \"$2\"\n")
	lab.WriteFile(t, m.home+"/init.d/README", "")
	cmd := m.Node.Command(append([]string{"unshare", "--mount", "sh", "-ec",
		withoutSystemd, m.home,
		m.program(t, "salt-call"), "-c", m.home, "--out=json"}, args...)...)
	cmd.Env = append(os.Environ(), "PATH="+m.home+"/bin:"+os.Getenv("PATH"))
	return lab.Run(t, cmd)
}

// apply runs an SLS with these settings under readyd in pillar, and returns its steps by id.
func (m *machine) apply(t *testing.T, sls string, settings object, args ...string) map[string]step {
	t.Helper()
	lab.WriteFile(t, m.home+"/srv/salt/steps.sls", sls)
	settings["package"], settings["service"] = false, false
	pillar, _ := json.Marshal(object{"readyd": settings})
	result := m.call(t, append([]string{"state.apply", "steps", "pillar=" + string(pillar)}, args...)...)
	var output struct{ Local map[string]step }
	if err := json.Unmarshal([]byte(result.Stdout), &output); err != nil {
		t.Fatalf("%v: %s", err, result)
	}
	steps := map[string]step{}
	for _, s := range output.Local {
		steps[s.ID] = s
	}
	return steps
}

func (m *machine) services(t *testing.T) {
	// Each script starts a daemon, and says from then on that it runs. The liar's daemon ends at once.
	probes := object{}
	for name, daemon := range map[string]string{"sound": "sleep 3600", "Late.one": "sleep 3600", "liar": "true", "bare": "true", "noisy": "true", "off": "true"} {
		pidfile := m.home + "/" + name + ".pid"
		script := lab.WriteFile(t, m.home+"/init.d/"+name, fmt.Sprintf(
			"#!/bin/sh\ncase $1 in\nstart) setsid %s >/dev/null 2>&1 & echo $! >%s;;\nstatus) [ -e %[2]s ] || exit 3;;\nesac\n", daemon, pidfile))
		if name == "liar" {
			lab.WriteFile(t, script, read(script)+"HOME="+m.home+"\nPIDFILE=\"${HOME}/liar.pid\"\n")
		}
		// The agent does not see this /etc/init.d.
		keys := object{"manager": "sysv", "script": script, "pidfile": pidfile, "interval": "1s"}
		if name == "bare" || name == "liar" {
			delete(keys, "pidfile")
		}
		probes[name] = keys
	}
	const sls = `
include: [readyd]
all:   {service.running: [names: [sound, liar, bare, noisy]]}
twice: {service.running: [name: sound]}
late:  {service.running: [name: Late.one, order: last]}
never: {service.running: [name: "off", onlyif: "false"]}
`
	verify := func(timeout string, ignore ...string) step {
		t.Helper()
		services := object{"probes": probes, "ignore": ignore, "timeout": timeout, "settle": "500ms"}
		return m.apply(t, sls, object{"verify_services": true, "services": services})["readyd-services"]
	}

	verify("1m", "no*", "liar").expect(t, "changed", "3 services are up", "no pidfile to check it: bare\n", "skipped the state: off")
	if t.Failed() {
		return
	}
	verify("1m", "no*", "liar").expect(t, "clean", "3 services are up")

	// Salt finds all of these running.
	lab.WriteFile(t, m.home+"/sound.pid", read(m.home+"/liar.pid"))
	m.Await(t, "service-sound", readiness.Failed)
	verify("5s", "no*").expect(t, "failed", "liar never came up", "sound was up, and was stopped since")

	m.apply(t, "include: [readyd]", object{})["readyd-services"].expect(t, "changed", "removed")
	m.Readyd(t, "status", "service-sound").Expect(t, 2)
}

func (m *machine) trial(t *testing.T) {
	// This shortens the default time-out, which is too long for a test.
	m.useBinary(t, lab.WriteFile(t, m.home+"/hasty", fmt.Sprintf(`#!/bin/sh
if [ "$1" = wait ]; then
	shift
	until %[1]s status web --json --socket %[2]s | grep -q '"serving": *true'; do sleep 0.1; done
	exec %[1]s wait --timeout=2s "$@"
fi
exec %[1]s "$@"
`, lab.Binary(t), m.Socket)))
	defer m.useBinary(t, lab.Binary(t))

	// The release logs its start before the begin, so only a prepare lets the probe see that.
	log := lab.WriteFile(t, m.home+"/log", "")
	role := object{"settle": 0, "trial": "5s", "latch": true, "notice": "1s", "ports": []int{8080}, "linger": "1s",
		"probe": object{"log": object{"type": "log", "path": log, "expect": "started ${deployment}", "interval": "500ms"}}}
	sls := fmt.Sprintf("include: [readyd.gate]\ndeploy: {file.append: [name: %s, text: started 1]}", log)
	steps := m.apply(t, sls, object{"config": object{"role": object{"web": role}}, "deployments": object{"web": "1"}})
	steps["readyd-prepare-new-web"].expect(t, "changed")
	steps["readyd-ready-web"].expect(t, "clean", "web is ready")
}

func (m *machine) parallel(t *testing.T) {
	// A parallel state may yet fail. This one runs until the gate has had its turn.
	steps := m.apply(t, `
role:  {readyd.configured: [name: job, config: {role: {job: {probe: {done: {type: mark}}}}}]}
slow:  {cmd.run: [name: "until [ -e `+m.home+`/gated ]; do sleep 0.1; done", parallel: true, timeout: 60]}
early: {readyd.begun: [name: job, deployment: "7", unless_failed: true]}
gated: {file.touch: [name: `+m.home+`/gated]}
`, object{})
	steps["early"].expect(t, "failed", "still running: slow")
	m.apply(t, `
join: {test.nop: [require: [readyd: tied]]}
slow: {cmd.run: [name: sleep 0.5, parallel: true, require_in: [readyd: tied]]}
tied: {readyd.begun: [name: job, deployment: "7", unless_failed: true]}
`, object{})["tied"].expect(t, "changed")
}

func (m *machine) late(t *testing.T) {
	up := m.home + "/up"
	role := object{"settle": 0, "grace": 0, "probe": object{"up": object{"type": "file", "path": up}}}
	steps := m.apply(t, fmt.Sprintf(`
include: [readyd.gate]
zz-start: {test.succeed_with_changes: [order: last, require: [file: up]]}
up:       {file.touch: [name: %[1]s]}
crash:    {cmd.wait: [name: rm %[1]s, listen: [test: zz-start]]}
`, up), object{
		"config": object{"role": object{"web": role, "other": role}}, "timeout": "1m",
		"deployments": object{"web": "2", "other": "2"}, "cluster": object{"web": object{}},
	})
	steps["readyd-ready-web"].expect(t, "clean", "web is ready")
	steps["listener_readyd-ready-web"].expect(t, "failed", up)
	if steps["zz-start"].Number > steps["readyd-begin-web"].Number {
		t.Error("the deployment began before the last state")
	}
	if got := m.Statement(t, "other").Deployment; got != "" {
		t.Errorf("the other role is in deployment %s", got)
	}

	// A state that requires the gate pulls it ahead of those that follow.
	lab.WriteFile(t, up, "")
	steps = m.apply(t, fmt.Sprintf(`
include: [readyd.gate]
join:  {test.nop: [require: [readyd: readyd-ready-web]]}
crash: {cmd.run: [name: rm %s, require: [test: join]]}
`, up), object{"deployments": object{"web": "3"}, "timeout": "1m"})
	steps["listener_readyd-ready-web"].expect(t, "failed", up)
}

func (m *machine) tooOld(t *testing.T) {
	// A stand-in for 0.1.0, which lists no commands.
	m.useBinary(t, lab.WriteFile(t, m.home+"/old", `#!/bin/sh
[ "$1" = version ] || exit 2
echo '{"version": "0.1.0"}'
`))
	m.apply(t, "include: [readyd]", object{"config": object{}})["readyd-config"].expect(t, "failed", "is version 0.1.0, which is too old")
}
