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

// eachVersion runs a test on the newest Ansible, from .ci/install-python, and before a release on Debian's.
func eachVersion(t *testing.T, size int, test func(*testing.T, *site)) {
	t.Parallel()
	cache, _ := os.UserCacheDir()
	versions := map[string]string{"newest": cache + "/readyd/venv-ansible/bin"}
	if lab.BeforeRelease() {
		versions["debian"] = "/usr/bin"
	}
	for name, bin := range versions {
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
		inventory += fmt.Sprintf("web%d ansible_host=%s home=%s address=%s keys=%s/keys readyd_binary=%s readyd_socket=%s readyd_config_dir=%s\n",
			i+1, node.IP, h.home, h.Address, s.dir, lab.Binary(t), h.Socket, h.ConfigDir)
		s.hosts = append(s.hosts, h)
	}
	lab.WriteFile(t, s.dir+"/hosts", inventory)
	lab.WriteFile(t, s.dir+"/group_vars/all.yml", read("testdata/group_vars/all.yml"))
	lab.WriteFile(t, s.dir+"/ansible.cfg", fmt.Sprintf(`[defaults]
home = %[1]s
remote_tmp = %[1]s/tmp
roles_path = %[2]s/packaging/ansible/roles
no_target_syslog = true
internal_poll_interval = 0.02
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
	return s.rollWith(t, lab.Root(t)+"/packaging/ansible/rolling-update.yml", variables, args...)
}

// rollWith is roll for a playbook that imports the rolling update.
func (s *site) rollWith(t *testing.T, playbook, variables string, args ...string) lab.Result {
	t.Helper()
	tasks := filepath.Join(lab.Root(t), "e2e/ansible/testdata/deploy.yml")
	variables = fmt.Sprintf("{target: all, role: web, deploy_tasks: %q, %s}", tasks, variables)
	return s.play(t, playbook, append([]string{"-e", variables}, args...)...)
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

func TestConfigurationAndSteps(t *testing.T) { eachVersion(t, 1, configurationAndSteps) }

func configurationAndSteps(t *testing.T, s *site) {
	h := s.hosts[0]
	file := h.ConfigDir + "/conf.d/ansible.toml"
	configure := func(variables string) lab.Result {
		t.Helper()
		return s.play(t, "testdata/config.yml", "-vvv", "-e", "@"+lab.WriteFile(t, s.dir+"/variables.yml", variables))
	}

	configure("{other: 1}").Expect(t, 2, "'token' is undefined")
	configure("token: first-hunter2").Expect(t, 0, "changed=1")
	configure("token: second-hunter2").Expect(t, 0, "role.awkward.probe.echo.env: changed")
	lab.Eventually(t, "the probe's command to get its arguments intact", func() error {
		if got := read(h.home + "/echoed"); got != awkward+"|second-hunter2" {
			return fmt.Errorf("it got %q", got)
		}
		return nil
	})

	good := read(file)
	configure("{token: third-hunter2, mark_type: mrak}").Expect(t, 2, file+" was left as it was", "mrak")
	if read(file) != good {
		t.Errorf("an invalid configuration replaced the good one:\n%s", read(file))
	}

	lab.WriteFile(t, h.ConfigDir+"/conf.d/options.toml", read("../salt/testdata/options.toml"))
	h.Readyd(t, "reload").Expect(t, 0)
	h.Await(t, "once", readiness.Ready)
	result := s.play(t, "testdata/steps.yml", "-vvv", "-e", `{refused: [{state: begun, deployment: 1.10}, {state: ready, deployment: null},
  {state: marked, probe: migrated, deployment: "6"}, {state: drained, deployment: "7"},
  {name: doomed, state: ready, fail_fast: true, timeout: 1h}, {name: batch, state: drained, with_peers: ["127.0.0.1:1", "127.0.0.1:2"]}]}`)
	result.Expect(t, 2, "changed=2", "YAML read it as 1.1", "the deployment is empty", "mark exited with 3", "deployment has no meaning",
		"wait exited with 1", "has only 1 other")

	if now := h.Statement(t, "awkward"); now.Deployment != "7" {
		t.Errorf("the refused steps left %+v", now)
	}

	s.play(t, "testdata/remove.yml").Expect(t, 0, "role.awkward.settle: removed", "changed=1")
	h.Readyd(t, "status", "awkward").Expect(t, 2)
}
