//go:build e2e

package salt_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/readyd/readyd/e2e/lab"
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
	t.Run("one parameter compares a service", m.compare)
	t.Run("a node leaves for the change, and an operator's hold stays", m.rolling)
	t.Run("no gate begins beside a parallel state", m.parallel)
	t.Run("the gate judges late changes, and only the orchestrated role", m.late)
	t.Run("the gate judges the process that listen starts", m.listen)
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
	// Each script starts a daemon, and says from then on that it runs. The liar's daemon ends at once, as each does after a restart.
	probes := object{}
	for name, daemon := range map[string]string{"sound": "sleep 3600", "Late.one": "sleep 3600", "tidy": "sleep 3600",
		"liar": "true", "bare": "true", "noisy": "true", "off": "true"} {
		pidfile := m.home + "/" + name + ".pid"
		script := lab.WriteFile(t, m.home+"/init.d/"+name, fmt.Sprintf(
			"#!/bin/sh\ncase $1 in\nstart) setsid %s >/dev/null 2>&1 & echo $! >%s; touch %[2]s.started;;\nrestart) sh -c 'echo $$' >%[2]s;;\n"+
				"status) [ -e %[2]s.started ] || exit 3;;\nesac\n", daemon, pidfile))
		if name == "liar" || name == "tidy" {
			lab.WriteFile(t, script, read(script)+"HOME="+m.home+"\nPIDFILE=\"${HOME}/"+name+".pid\"\n")
		}
		// The agent does not see this /etc/init.d.
		keys := object{"manager": "sysv", "script": script, "pidfile": pidfile, "interval": "1s"}
		if name == "bare" || name == "liar" || name == "tidy" {
			delete(keys, "pidfile")
		}
		probes[name] = keys
	}
	const sls = `
include: [readyd]
all:   {service.running: [names: [sound, tidy, liar, bare, noisy]]}
twice: {service.running: [name: sound]}
late:  {service.running: [name: Late.one, order: last]}
never: {service.running: [name: "off", onlyif: "false"]}
`
	verify := func(sls, timeout string, ignore ...string) map[string]step {
		t.Helper()
		services := object{"probes": probes, "ignore": ignore, "timeout": timeout, "settle": "500ms"}
		return m.apply(t, sls, object{"verify_services": true, "services": services})
	}
	const check = "readyd-services"

	verify(sls, "1m", "no*", "liar")[check].expect(t, "changed", "4 services are up", "bare has only the word", "skipped the state: off")
	if t.Failed() {
		return
	}

	// Salt finds all of these running, also the one that has taken its pidfile along. Only listen ends Late.one.
	lab.WriteFile(t, m.home+"/sound.pid", read(m.home+"/liar.pid"))
	m.Node.Run(t, "sh", "-ec", `kill "$(cat "$0")"; rm "$0"`, m.home+"/tidy.pid").Expect(t, 0)
	// Salt exits 0 after a failure that onfail repairs, so that is no reason to skip the check.
	steps := verify(sls+`
edit:   {test.succeed_with_changes: [listen_in: [service: late]]}
slip:   {test.fail_without_changes: []}
repair: {test.succeed_without_changes: [onfail: [test: slip]]}
`, "2s", "no*")
	steps[check].expect(t, "clean", "put off until listen has restarted Late.one")
	steps["listener_"+check].expect(t, "failed", "4 of 5 services are not up", "\nliar ", "\nsound ", "\ntidy ", "\nLate.one ")

	// Only a highstate knows that a service is no longer wanted.
	verify("include: [readyd]", "2s")
	m.Readyd(t, "status", "service-sound").Expect(t, 1)
	lab.WriteFile(t, m.home+"/srv/salt/top.sls", "base: {'*': [readyd]}")
	m.call(t, "state.apply", "pillar={readyd: {package: false, service: false, verify_services: true}}").Expect(t, 0)
	m.Readyd(t, "status", "service-sound").Expect(t, 2)
}

// compare has the pillar of docs/salt.md, and a daemon whose second release logs a new error again and again.
func (m *machine) compare(t *testing.T) {
	log := lab.WriteFile(t, m.home+"/shop.log", "")
	script := lab.WriteFile(t, m.home+"/init.d/shop", fmt.Sprintf(`#!/bin/sh
case $1 in
start) setsid sh -c 'echo $$ >%[1]s/shop.pid; while sleep 0.2; do echo "$0"; done' "$(cat %[1]s/line)" >>%[2]s 2>&1 &
	until [ -s %[1]s/shop.pid ]; do sleep 0.05; done;;
restart) kill "$(cat %[1]s/shop.pid)"; rm %[1]s/shop.pid; "$0" start;;
status) [ -e %[1]s/shop.pid ] || exit 3;;
esac
`, m.home, log))
	lab.WriteFile(t, m.home+"/line", "INFO sold one\n")
	m.Node.Run(t, script, "start").Expect(t, 0)
	// A release that has run for a second has not shown that it is free of such errors.
	lab.Eventually(t, "the first release to have run for a while", func() error {
		if lines := strings.Count(read(log), "\n"); lines < 30 {
			return fmt.Errorf("it has logged %d lines", lines)
		}
		return nil
	})
	keys := object{"manager": "sysv", "script": script, "pidfile": m.home + "/shop.pid", "interval": "1s"}
	// This service is not to be compared, so only verify_services gives it a role.
	till := object{"manager": "sysv", "script": lab.WriteFile(t, m.home+"/init.d/till", "#!/bin/sh\n")}
	var pillar struct{ Readyd object }
	if err := yaml.Unmarshal([]byte(lab.DocBlock(t, "salt.md", "verify_services:")), &pillar); err != nil {
		t.Fatal(err)
	}
	pillar.Readyd["trial"] = "20s"
	pillar.Readyd["services"] = object{"probes": object{"shop": keys, "till": till}, "settle": "500ms"}
	steps := m.apply(t, fmt.Sprintf(`
include: [readyd]
till: {service.running: []}
line: {file.managed: [name: %s/line, contents: ERROR the basket is gone]}
shop: {service.running: [watch: [file: line]]}
`, m.home), pillar.Readyd)
	steps["readyd-compare"].expect(t, "changed", "1 services are prepared")
	steps["readyd-services"].expect(t, "failed", "1 of 2 services", "shop ", "errors")
	m.Readyd(t, "status", "service-till").Expect(t, 0)

	m.apply(t, "include: [readyd]", object{})["readyd-services"].expect(t, "changed", "removed")
	m.Readyd(t, "status", "service-shop").Expect(t, 2)
}

func (m *machine) rolling(t *testing.T) {
	// The release logs its start before the begin, so only a prepare lets the probe see that.
	log := lab.WriteFile(t, m.home+"/log", "")
	role := object{"settle": 0, "notice": "100ms", "probe": object{"log": object{"type": "log", "path": log, "expect": "started ${deployment}", "interval": "500ms"}}}
	deploy := func(gate, release, timeout string) map[string]step {
		t.Helper()
		sls := fmt.Sprintf("include: [readyd.%s]\ndeploy: {cmd.run: [name: '%s status web --json --socket %s >%s/seen; echo started %s >>%s']}",
			gate, lab.Binary(t), m.Socket, m.home, release, log)
		return m.apply(t, sls, object{"config": object{"role": object{"web": role}}, "deployments": object{"web": release}, "drain": false, "timeout": timeout})
	}
	steps := deploy("gate", "0.9", "1m")
	steps["readyd-prepare-new-web"].expect(t, "changed")
	steps["readyd-ready-web"].expect(t, "clean", "web is ready")

	// These are the words of the formula's own hold in 0.2.
	m.Readyd(t, "hold", "web", "--why", "a rolling update").Expect(t, 0)
	deploy("rolling", "1", "1s")["readyd-ready-web"].expect(t, "failed", "readyd release web")
	if seen := read(m.home + "/seen"); !strings.Contains(seen, "salt-deploy") {
		t.Errorf("the formula did not hold the role during the change: %s", seen)
	}
	if holds := m.Statement(t, "web").Holds; len(holds) != 1 || holds[0].By != "hold" {
		t.Errorf("the holds are %+v", holds)
	}
	m.Readyd(t, "release", "web").Expect(t, 0)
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
	// A state that requires the gate pulls it ahead of those that follow.
	steps := m.apply(t, fmt.Sprintf(`
include: [readyd.gate]
up:    {file.touch: [name: %[1]s]}
join:  {test.nop: [require: [readyd: readyd-ready-web]]}
crash: {cmd.run: [name: rm %[1]s, require: [test: join]]}
`, up), object{
		"config": object{"role": object{"web": role, "other": role}}, "timeout": "1m",
		"deployments": object{"web": "2", "other": "2"}, "cluster": object{"web": object{}},
	})
	steps["readyd-ready-web"].expect(t, "clean", "web is ready")
	steps["listener_readyd-ready-web"].expect(t, "failed", up)
	if got := m.Statement(t, "other").Deployment; got != "" {
		t.Errorf("the other role is in deployment %s", got)
	}
}

func (m *machine) listen(t *testing.T) {
	// The role passes only once the listener has run.
	sls := fmt.Sprintf(`
include: [readyd.gate]
zz-edit: {test.succeed_with_changes: [order: last]}
restart: {cmd.wait: [name: touch %s/up, listen: [test: zz-edit]]}
`, m.home)
	steps := m.apply(t, sls, object{"deployments": object{"web": "3"}, "timeout": "1m"})
	steps["readyd-begin-web"].expect(t, "clean", "put off until listen has run restart")
	steps["listener_readyd-begin-web"].expect(t, "changed")
	steps["listener_readyd-ready-web"].expect(t, "clean", "web is ready in deployment 3")

	steps = m.apply(t, sls+"join: {test.nop: [require: [test: zz-edit, readyd: readyd-ready-web]]}", object{"deployments": object{"web": "4"}})
	steps["readyd-begin-web"].expect(t, "failed", "join would follow the gate before that; use watch")
	steps["join"].expect(t, "failed")
}

func (m *machine) tooOld(t *testing.T) {
	// A stand-in for an earlier release.
	m.useBinary(t, lab.WriteFile(t, m.home+"/old", `#!/bin/sh
echo '{"version": "0.2.0"}'
`))
	m.apply(t, "include: [readyd]", object{"config": object{}})["readyd-config"].expect(t, "failed", "is version 0.2.0, which is too old")
}
