//go:build bench

// Package rollouts counts what a rollout of one node at a time costs in Ansible and in Salt.
package rollouts

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

var sizes = flag.String("nodes", "10,100", "the sizes of the fleets")

func eachSize(t *testing.T, measure func(t *testing.T, nodes int)) {
	for size := range strings.SplitSeq(*sizes, ",") {
		nodes, err := strconv.Atoi(size)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(size, func(t *testing.T) { measure(t, nodes) })
	}
}

func TestSaltJobs(t *testing.T) {
	eachSize(t, func(t *testing.T, nodes int) {
		cmd := lab.Host().Command("python3", "-B", "testdata/salt_jobs.py", strconv.Itoa(nodes))
		cmd.Env = append(os.Environ(), "PYTHONPATH="+lab.Root(t)+"/packaging/salt/_utils")
		var jobs, asking, answers int
		if _, err := fmt.Sscan(lab.Run(t, cmd).Expect(t, 0).Stdout, &jobs, &asking, &answers); err != nil {
			t.Fatal(err)
		}
		t.Logf("%d minions: %d jobs, of which %d ask again and get %d answers", nodes, jobs, asking, answers)
		if asking != nodes {
			t.Errorf("asking again takes %d jobs, not one for each batch", asking)
		}
	})
}

const role = `role.web = { settle = 0, probe.up = { type = "file", path = "/", interval = "1s" } }`

// TestAnsibleTasks runs the real playbook against real agents.
func TestAnsibleTasks(t *testing.T) {
	eachSize(t, func(t *testing.T, nodes int) {
		network, dir, inventory := lab.NewNetwork(t, nodes), lab.Dir(t), ""
		for i, node := range network.Nodes {
			inventory += fmt.Sprintf("web%d ansible_host=%s readyd_socket=%s\n", i, node.IP, node.StartAgent(t, role).Socket)
		}
		variables := fmt.Sprintf(`{target: all, role: web, release: "2", deploy_tasks: %s, readyd_binary: %s,
  readyd_package: false, readyd_service: false, ansible_connection: local, ansible_python_interpreter: /usr/bin/python3}`,
			lab.WriteFile(t, dir+"/deploy.yml", "[]"), lab.Binary(t))
		cache, _ := os.UserCacheDir()
		collection := lab.Root(t) + "/packaging/ansible"
		cmd := network.Switch.Command(cache+"/readyd/venv-ansible/bin/ansible-playbook",
			"-i", lab.WriteFile(t, dir+"/hosts", inventory), "-e", variables, collection+"/rolling-update.yml")
		cmd.Env = append(os.Environ(), "HOME="+dir, "LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=1", "ANSIBLE_REMOTE_TMP="+dir,
			"ANSIBLE_ROLES_PATH="+collection+"/roles")
		output, err := cmd.CombinedOutput() // lab.Run would give up on a large fleet
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}

		// Each item of a loop has a line of its own, and only asking again delegates.
		tasks := len(regexp.MustCompile(`(?m)^(ok|changed): `).FindAll(output, -1))
		asking := len(regexp.MustCompile(`(?m)^ok: \[\w+( -> |\] => \(item)`).FindAll(output, -1))
		t.Logf("%d hosts: %d tasks, of which %d ask again", nodes, tasks, asking)
		if asking != nodes {
			t.Errorf("asking again takes %d tasks, not one for each batch", asking)
		}
	})
}
