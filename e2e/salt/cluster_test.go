//go:build e2e

// Package salt_test runs the formula and its example under a real master and
// three minions, each with an agent of its own.
package salt_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

type object = map[string]any

type cluster struct {
	version
	// minions are in the order of their tiers, and their ids are random.
	minions []*minion
	node    *lab.Node
	dir     string
	config  object
}

type minion struct {
	*lab.Agent
	id, tier, home string
	daemon         *lab.Process
}

// version is one of the venvs of .ci/install-python.
type version string

const (
	oldest version = "venv-salt-oldest"
	newest version = "venv-salt"
)

func (v version) program(t *testing.T, name string) string {
	t.Helper()
	cache, _ := os.UserCacheDir()
	path := filepath.Join(cache, "readyd", string(v), "bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run .ci/install-python", err)
	}
	return path
}

// eachVersion runs a test on the newest Salt and, before a release, on the oldest.
func eachVersion(t *testing.T, test func(*testing.T, version)) {
	t.Parallel()
	versions := map[string]version{"3008": newest}
	if lab.BeforeRelease() {
		versions["3006"] = oldest
	}
	for name, v := range versions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

// repository returns a git repository that holds the formula where readyd's does.
func repository(t *testing.T) string {
	t.Helper()
	dir := lab.Dir(t)
	lab.Host().Run(t, "sh", "-ec", `cd "$1"; mkdir packaging; cp -R "$2/packaging/salt" packaging
git init -q -b main; git add .; git -c user.name=test -c user.email=test@readyd.invalid commit -qm test`, "sh", dir, lab.Root(t)).Expect(t, 0)
	return dir
}

// writeYAML writes JSON, which is YAML too.
func writeYAML(t *testing.T, path string, v any) {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	lab.WriteFile(t, path, string(data))
}

// startCluster starts a master that has the formula through gitfs, as docs/salt.md sets it up.
func startCluster(t *testing.T, v version) *cluster {
	t.Helper()
	network := lab.NewNetwork(t, 3)
	c := &cluster{version: v, node: network.Switch, dir: lab.Dir(t)}
	formula, testdata := filepath.Join(lab.Root(t), "packaging/salt"), filepath.Join(lab.Root(t), "e2e/salt/testdata")
	common := object{"enable_fqdns_grains": false, "enable_gpu_grains": false, "log_level_logfile": "info"}
	c.config = object{
		"root_dir": c.dir, "interface": c.node.IP, "auto_accept": true, "rotate_aes_key": false,
		"gitfs_provider": "gitpython",
		"worker_threads": 3,
		"timeout":        60, "gather_job_timeout": 60,
		"file_roots":   object{"base": []string{c.dir + "/states", testdata + "/states", formula + "/example/states"}},
		"pillar_roots": object{"base": []string{c.dir + "/pillar", testdata + "/pillar", formula + "/example/pillar"}},
	}
	maps.Copy(c.config, common)
	writeYAML(t, c.dir+"/master", c.config)
	lab.WriteFile(t, c.dir+"/master.d/readyd.conf", lab.DocBlock(t, "salt.md", "gitfs_remotes:", "/srv/readyd", repository(t)))
	lab.WriteFile(t, c.dir+"/pillar/beacon.sls", lab.DocBlock(t, "salt.md", "beacons:", "[web]", "[db]"))
	lab.WriteFile(t, c.dir+"/states/steps.sls", "")
	lab.WriteFile(t, c.dir+"/states/plan.sls", "")
	c.breakTier(t, "")
	// Before the master starts, since of two updates at once one gives up. Salt 3008 then lacks a folder.
	lab.WriteFile(t, c.dir+"/var/cache/salt/master/proc/.keep", "")
	c.command(t, "salt-run", "fileserver.update").Expect(t, 0)
	c.node.Start(t, c.program(t, "salt-master"), "-c", c.dir)

	for i, tier := range []string{"master", "first_replica", "replica"} {
		m := &minion{Agent: network.Nodes[i].StartAgent(t, ""), id: fmt.Sprintf("%c%08x", "nza"[i], rand.Uint32()), tier: tier, home: lab.Dir(t)}
		config := object{
			"root_dir": m.home, "id": m.id, "master": c.node.IP, "master_tries": -1, "acceptance_wait_time": 1,
			"grains": object{"role": "db", "db_tier": tier, "home": m.home},
			"readyd": object{"binary": lab.Binary(t), "socket": m.Socket, "config_dir": m.ConfigDir},
		}
		maps.Copy(config, common)
		writeYAML(t, m.home+"/minion", config)
		m.daemon = m.Node.Start(t, c.program(t, "salt-minion"), "-c", m.home)
		c.minions = append(c.minions, m)
	}

	for _, m := range c.minions {
		lab.Eventually(t, m.id+" to connect", func() error {
			if !strings.Contains(read(m.home+"/var/log/salt/minion"), "Minion is ready to receive requests") {
				return fmt.Errorf("it says: %s", m.daemon.Output())
			}
			return nil
		})
	}
	c.node.Run(t, "env", "SALT_CONFIG_DIR="+c.dir, "PATH="+filepath.Dir(c.program(t, "salt"))+":"+os.Getenv("PATH"),
		"sh", "-ec", lab.DocBlock(t, "salt.md", "saltutil.sync_all")).Expect(t, 0, "states.readyd", "beacons.readyd")
	return c
}

// breakTier makes the next release a bad one on a tier, on "all", or on none.
func (c *cluster) breakTier(t *testing.T, tier string) {
	t.Helper()
	writeYAML(t, c.dir+"/pillar/scenario.json", object{"broken": tier})
}

func (c *cluster) command(t *testing.T, name string, args ...string) lab.Result {
	t.Helper()
	return c.node.Run(t, append([]string{c.program(t, name), "-c", c.dir, "--no-color"}, args...)...)
}

// orchestrate runs one of the example's orchestrations for three nodes.
func (c *cluster) orchestrate(t *testing.T, name, release string, args ...string) lab.Result {
	t.Helper()
	pillar := fmt.Sprintf("pillar={release: %s, nodes: 3}", release)
	return c.command(t, "salt-run", append([]string{"state.orchestrate", "orch." + name, pillar}, args...)...)
}

// plan runs an orchestration of its own.
func (c *cluster) plan(t *testing.T, sls string) lab.Result {
	t.Helper()
	lab.WriteFile(t, c.dir+"/states/plan.sls", sls)
	return c.command(t, "salt-run", "state.orchestrate", "plan")
}

// step is how one state ended. Result is nil for a change that test=True withheld.
type step struct {
	ID      string `json:"__id__"`
	Number  int    `json:"__run_num__"`
	Result  *bool
	Comment string
	Changes object
}

// apply runs an SLS on the first minion, and returns its steps by id.
func (c *cluster) apply(t *testing.T, sls string, args ...string) map[string]step {
	t.Helper()
	lab.WriteFile(t, c.dir+"/states/steps.sls", sls)
	id := c.minions[0].id
	result := c.command(t, "salt", append([]string{"--out=json", "--static", id, "state.apply", "steps"}, args...)...)
	if strings.Contains(result.String(), "hunter2") {
		t.Errorf("a secret is in the output: %s", result)
	}
	var byMinion map[string]map[string]step
	if err := json.Unmarshal([]byte(result.Stdout), &byMinion); err != nil {
		t.Fatalf("%v: %s", err, result)
	}
	steps := map[string]step{}
	for _, s := range byMinion[id] {
		steps[s.ID] = s
	}
	return steps
}

// expect checks that a step "failed", "changed", "would change", or was "clean".
func (s step) expect(t *testing.T, want string, texts ...string) {
	t.Helper()
	got := "clean"
	switch {
	case s.Result == nil:
		got = "would change"
	case !*s.Result:
		got = "failed"
	case len(s.Changes) > 0:
		got = "changed"
	}
	said := fmt.Sprint(s.Comment, s.Changes)
	if s.ID == "" || got != want {
		t.Errorf("step %q: got %q, want %q: %s", s.ID, got, want, said)
	}
	for _, text := range texts {
		if !strings.Contains(said, text) {
			t.Errorf("step %q does not say %q: %s", s.ID, text, said)
		}
	}
}

// read returns a file's content, or "" if there is no such file.
func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
