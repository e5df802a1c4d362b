//go:build e2e

package ansible_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const servingConfig = `{readyd_config: {role: {web: {settle: 0, notice: 100ms, ports: [8080], linger: 1s,
  probe: {log: {type: log, path: "{{ home }}/log", expect: "started ${deployment}", interval: 1s}}}}}}`

func TestTheCollection(t *testing.T) { eachVersion(t, 1, collection) }

func collection(t *testing.T, s *site) {
	root, h := lab.Root(t), s.hosts[0]
	version := strings.TrimSpace(read(root + "/VERSION"))
	lab.WriteFile(t, s.dir+"/ansible.cfg", strings.Replace(read(s.dir+"/ansible.cfg"), "roles_path", "#", 1))
	lab.WriteFile(t, h.home+"/log", "")
	s.run(t, "make", "-C", root, "modules", "DIST="+s.dir).Expect(t, 0)
	s.run(t, "tar", "-tf", s.dir+"/puppet/readyd-readyd-"+version+".tar.gz").Expect(t, 0, "/metadata.json")
	s.run(t, "sh", "-ec", `mkdir -p "$1/packaging"; cd "$1"; cp -R "$2/packaging/ansible" packaging
git init -q -b main; git add .; git -c user.name=test -c user.email=test@readyd.invalid commit -qm test`, "sh", s.dir+"/repository", root).Expect(t, 0)

	installs := lab.DocBlock(t, "ansible.md", "ansible-galaxy", "/srv/readyd", s.dir+"/repository", "dist/", s.dir+"/")
	for i, install := range slices.Collect(strings.Lines(installs)) {
		if err := os.RemoveAll(s.dir + "/collections"); err != nil {
			t.Fatal(err)
		}
		s.run(t, "sh", "-c", install).Expect(t, 0, "readyd.readyd:"+version)
		variables := fmt.Sprintf(`{target: all, role: web, release: "%d", trial: 200ms, accept: [host], deploy_tasks: %s/e2e/ansible/testdata/serve.yml}`, i+1, root)
		s.play(t, "readyd.readyd.rolling_update", "-e", variables, "-e", servingConfig).Expect(t, 0)
		h.Readyd(t, "status", "web", "--deployment", fmt.Sprint(i+1)).Expect(t, 0)
	}
	if seen := read(h.home + "/seen"); !strings.Contains(seen, "ansible-deploy") {
		t.Errorf("a role with a notice was not held during the change: %s", seen)
	}
	h.Readyd(t, "history", "web", "--deployment", "2").Expect(t, 0, "pending (trial)")
	if got := h.Statement(t, "web").Accepted; len(got) != 1 {
		t.Errorf("the deployment accepts %q", got)
	}

	// These are the words of the playbook's own hold in 0.2.
	h.Readyd(t, "hold", "web", "--why", "a rolling update").Expect(t, 0)
	variables := fmt.Sprintf(`{target: all, role: web, release: "3", ready_timeout: 1s, deploy_tasks: %s/e2e/ansible/testdata/serve.yml}`, root)
	s.play(t, "readyd.readyd.rolling_update", "-e", variables, "-e", servingConfig).Expect(t, 2, "readyd release web")
	if holds := h.Statement(t, "web").Holds; len(holds) != 1 || holds[0].By != "hold" {
		t.Errorf("the holds are %+v", holds)
	}

	h.Readyd(t, "release", "web").Expect(t, 0)
	s.modulesOfThePage(t)

	// The repository is no role, and must not install as half of one.
	if result := s.run(t, s.bin+"/ansible-galaxy", "role", "install", "git+file://"+s.dir+"/repository,main"); result.Code == 0 {
		t.Errorf("it was installed as a role: %s", result)
	}
}

// modulesOfThePage runs the play of docs/ansible.md, whose probe sees the release's start only because of its first task.
func (s *site) modulesOfThePage(t *testing.T) {
	lab.WriteFile(t, s.dir+"/deploy.yml", read("testdata/serve.yml"))
	play := lab.WriteFile(t, s.dir+"/modules.yml", lab.DocBlock(t, "ansible.md", "state: prepared", "- hosts: web\n", `- hosts: all
  gather_facts: false
  collections: [readyd.readyd]
  environment: {READYD_SOCKET: "{{ readyd_socket }}", PATH: "{{ readyd_binary | dirname }}:/usr/bin:/bin"}
`))
	s.play(t, play, "-e", "readyd_release=2.1 release=2.1", "-e", servingConfig).Expect(t, 0)
	s.hosts[0].Readyd(t, "status", "web", "--deployment", "2.1").Expect(t, 0)
	impatient := strings.Replace(servingConfig, "settle: 0", "settle: 0, deadline: 1s", 1)
	s.play(t, play, "-e", "readyd_release=2.2 release=crashed", "-e", impatient).Expect(t, 2, "never_ready", "probe log")
}
