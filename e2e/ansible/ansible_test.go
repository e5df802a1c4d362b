//go:build e2e

// Package ansible_test runs the role and the rolling update with the real
// ansible-playbook, on three local hosts that each have an agent of their own.
package ansible_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// awkward is what testdata/config.yml passes to a probe's command.
const awkward = "say \"hi\", it's C:\\new\\table\n\tgrüße 日本語 🚀 $HOME `id` {{ x }} ''' \"\"\" #\x7f\r\n"

type host struct {
	*lab.Agent
	home string
}

type site struct {
	// bin is the folder of Ansible's commands.
	bin        string
	controller *lab.Node
	dir        string
	hosts      []host
}

// eachVersion runs a test on Debian's Ansible, and on the newest, from .ci/install-python.
func eachVersion(t *testing.T, size int, test func(*testing.T, *site)) {
	t.Parallel()
	cache, _ := os.UserCacheDir()
	for name, bin := range map[string]string{"debian": "/usr/bin", "newest": cache + "/readyd/venv-ansible/bin"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat(bin + "/ansible-playbook"); err != nil {
				t.Fatalf("%v; run .ci/install", err)
			}
			s := newSite(t, size)
			s.bin = bin
			test(t, s)
		})
	}
}

func newSite(t *testing.T, size int) *site {
	t.Helper()
	network := lab.NewNetwork(t, size)
	s := &site{controller: network.Switch, dir: lab.Dir(t)}
	inventory := ""
	for i, node := range network.Nodes {
		h := host{node.StartAgent(t, ""), lab.Dir(t)}
		h.SaveKey(t, s.dir+"/keys")
		inventory += fmt.Sprintf("web%d home=%s address=%s keys=%s/keys readyd_binary=%s readyd_socket=%s readyd_config_dir=%s\n",
			i+1, h.home, h.Address, s.dir, lab.Binary(t), h.Socket, h.ConfigDir)
		s.hosts = append(s.hosts, h)
	}
	lab.WriteFile(t, s.dir+"/hosts", inventory)
	lab.WriteFile(t, s.dir+"/group_vars/all.yml", read("testdata/group_vars/all.yml"))
	lab.WriteFile(t, s.dir+"/ansible.cfg", fmt.Sprintf(`[defaults]
home = %[1]s
remote_tmp = %[1]s/tmp
roles_path = %[2]s/packaging/ansible/roles
no_target_syslog = true
[connection]
pipelining = true
`, s.dir, lab.Root(t)))
	return s
}

func (s *site) run(t *testing.T, args ...string) lab.Result {
	t.Helper()
	cmd := s.controller.Command(args...)
	cmd.Env = append(os.Environ(), "ANSIBLE_CONFIG="+s.dir+"/ansible.cfg", "LC_ALL=C.UTF-8", "PATH="+s.bin+":"+os.Getenv("PATH"))
	return lab.Run(t, cmd)
}

// play runs a playbook, and checks that it prints no secret.
func (s *site) play(t *testing.T, playbook string, args ...string) lab.Result {
	t.Helper()
	result := s.run(t, append([]string{s.bin + "/ansible-playbook", "-i", s.dir + "/hosts", "--diff", playbook}, args...)...)
	if strings.Contains(result.String(), "hunter2") {
		t.Errorf("a secret is in the output: %s", result)
	}
	return result
}

// roll runs the rolling update with more variables, given as YAML.
func (s *site) roll(t *testing.T, variables string, args ...string) lab.Result {
	t.Helper()
	tasks := filepath.Join(lab.Root(t), "e2e/ansible/testdata/deploy.yml")
	variables = fmt.Sprintf("{target: all, role: web, deploy_tasks: %q, %s}", tasks, variables)
	return s.play(t, lab.Root(t)+"/packaging/ansible/rolling-update.yml", append([]string{"-e", variables}, args...)...)
}

func (s *site) expectVersions(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, h := range s.hosts {
		got = append(got, read(h.home+"/version"))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the hosts run %q, want %q", got, want)
	}
}

func expectNoChange(t *testing.T, result lab.Result, hosts int) {
	t.Helper()
	if strings.Count(result.Expect(t, 0).Stdout, " changed=0 ") != hosts {
		t.Errorf("it reports a change: %s", result)
	}
}

// read returns a file's content, or "" if there is no such file.
func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func TestRollingUpdate(t *testing.T) { eachVersion(t, 3, rollingUpdate) }

func rollingUpdate(t *testing.T, s *site) {
	first := s.hosts[0]

	s.roll(t, "release: 1.10").Expect(t, 2, "put it in quotes")
	s.roll(t, `release: "1.10", drain: ture`).Expect(t, 2, "drain must be true or false")
	s.roll(t, `release: "1.10"`, "--limit=web1", "-e", "target=web2").Expect(t, 4, "target matches no host")
	s.roll(t, `release: "1.10"`, "--check", "--limit=web1").Expect(t, 0, "role.web.probe.version.type: added", "changed=3")
	s.expectVersions(t, "", "", "")
	if files, _ := os.ReadDir(first.ConfigDir + "/conf.d"); len(files) > 0 {
		t.Errorf("--check wrote %v", files)
	}

	s.roll(t, `release: "1.10", batch: 3`).Expect(t, 0)
	s.expectVersions(t, "1.10", "1.10", "1.10")

	s.roll(t, `release: "2", drain: true`, "--check", "--limit=web1").Expect(t, 0, "changed=4")
	if now := first.Statement(t, "web"); now.Deployment != "1.10" || now.Leaving || now.Hold != nil {
		t.Errorf("--check left %+v", now)
	}

	s.roll(t, `release: "2", drain: true`).Expect(t, 0)
	expectNoChange(t, s.roll(t, `release: "2", drain: true, batch: 3`), 3)
	for i, h := range s.hosts {
		now, drains := h.Statement(t, "web"), strings.Count(read(h.home+"/drains"), "\n")
		if now.State != readiness.Ready || now.Deployment != "2" || drains != 1 {
			t.Errorf("after %d drains, web%d says %+v", drains, i+1, now)
		}
	}

	const bad = `release: "3", drain: true, broken_on: [web1, web2, web3]`
	s.roll(t, bad).Expect(t, 2, "never_ready", "version")
	s.expectVersions(t, "crashed", "2", "2")

	// Nothing changes on the broken host now, and still the gate must hold.
	s.roll(t, bad+", ready_timeout: 2s").Expect(t, 2, "never_ready", "changed=0")
	// Nor can the cluster spare a second host.
	s.roll(t, bad+", drain_timeout: 2s", "--limit=web2").Expect(t, 2, "readyd drain exited with 1")
	s.expectVersions(t, "crashed", "2", "2")

	// One failure ends the play, also if another host of its batch is well.
	s.roll(t, `release: "4", batch: 2, broken_on: [web2]`).Expect(t, 2, "never_ready")
	s.expectVersions(t, "4", "crashed", "2")
	s.roll(t, `release: "5", batch: 2, aborts_on: [web2]`).Expect(t, 2)
	if got := read(s.hosts[2].home + "/version"); got != "2" {
		t.Errorf("the next batch got %q", got)
	}

	// Neither sound host can be spared until the broken one is mended.
	s.roll(t, `release: "6", drain: true, drain_timeout: 1m`).Expect(t, 0)
	s.expectVersions(t, "6", "6", "6")
}

func TestTheGateCannotBeSkipped(t *testing.T) { eachVersion(t, 2, skippedGate) }

func skippedGate(t *testing.T, s *site) {
	s.roll(t, `release: "1"`, "--tags=deploy").Expect(t, 2, "the gate was skipped on web1")
	const early = `release: "1", broken_on: [web1], ends_on: [web1]`
	s.roll(t, early).Expect(t, 2, "the gate was skipped on web1")
	s.expectVersions(t, "crashed", "")
	// No later batch is there to notice.
	s.roll(t, early, "--limit=web1").Expect(t, 2, "the gate was skipped on web1")
}

func TestConfigurationAndSteps(t *testing.T) { eachVersion(t, 1, configurationAndSteps) }

func configurationAndSteps(t *testing.T, s *site) {
	h := s.hosts[0]
	file := h.ConfigDir + "/conf.d/ansible.toml"
	configure := func(variables string) lab.Result {
		t.Helper()
		return s.play(t, "testdata/config.yml", "-vvv", "-e", "@"+lab.WriteFile(t, s.dir+"/variables.yml", variables))
	}

	configure("{token: first-hunter2, mark_type: mrak}").Expect(t, 2, file+" was left as it was", "mrak")
	configure("{other: 1}").Expect(t, 2, "'token' is undefined")
	if files, _ := os.ReadDir(filepath.Dir(file)); len(files) > 0 {
		t.Errorf("an invalid configuration left %v", files)
	}

	configure("token: first-hunter2").Expect(t, 0, "changed=1")
	configure("token: second-hunter2").Expect(t, 0, "role.awkward.probe.echo.env: changed")
	lab.Eventually(t, "the probe's command to get its arguments intact", func() error {
		if got := read(h.home + "/echoed"); got != awkward+"|second-hunter2" {
			return fmt.Errorf("it got %q", got)
		}
		return nil
	})

	good := read(file)
	configure("{token: third-hunter2, mark_type: mrak}").Expect(t, 2, "mrak")
	if read(file) != good {
		t.Errorf("an invalid configuration replaced the good one:\n%s", read(file))
	}

	lab.WriteFile(t, h.ConfigDir+"/conf.d/options.toml", read("../salt/testdata/options.toml"))
	h.Readyd(t, "reload").Expect(t, 0)
	h.Await(t, "once", readiness.Ready)
	s.play(t, "testdata/steps.yml", "-vvv").Expect(t, 0, "changed=2")
	result := s.play(t, "testdata/steps.yml", "-vvv", "-e", `{refused: [{state: begun, deployment: 1.10}, {state: ready, deployment: null},
  {state: marked, probe: migrated, deployment: "6"}, {state: drained, deployment: "7"},
  {name: doomed, state: ready, fail_fast: true, timeout: 1h}, {name: batch, state: drained, with_peers: ["127.0.0.1:1", "127.0.0.1:2"]}]}`)
	result.Expect(t, 2, "changed=0", "YAML read it as 1.1", "the deployment is empty", "mark exited with 3", "deployment has no meaning",
		"wait exited with 1", "has only 1 other")

	if now := h.Statement(t, "awkward"); now.Deployment != "7" {
		t.Errorf("the refused steps left %+v", now)
	}

	s.play(t, "testdata/remove.yml").Expect(t, 0, "role.awkward.settle: removed", "changed=1")
	h.Readyd(t, "status", "awkward").Expect(t, 2)
}
