//go:build e2e

package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// home is the folder of an unprivileged user, with a running agent and the files that the manual's commands name.
type home struct {
	node *lab.Node
	dir  string
}

func configuration() string {
	config := "[agent]\nlisten = ''\n"
	for _, role := range []string{"web", "shop", "db", "host", "nginx", "compute"} {
		config += fmt.Sprintf("[role.%[1]s]\nsettle = 0\nprobe.up = { type = 'file', path = '/etc/passwd' }\n", role)
		config += "probe.second_run = { type = 'mark', optional = true }\n"
	}
	for _, role := range []string{"db", "compute"} {
		config += fmt.Sprintf("[role.%s.drain]\npeers = ['db1', 'db2', 'db3', 'node7', 'node8']\nkeep = 1\ninsecure = true\n", role)
	}
	return config
}

// furnish is run once the agent answers.
const furnish = `
mkdir -p keys run/readyd/roles
readyd begin shop --deployment 1.4.1 && readyd wait shop --timeout 1m
readyd begin web --deployment 1.4.1 && readyd wait web --timeout 1m
readyd identity --json | tee node.jwk ca.pem >keys/db1.jwk
readyd status web --json | tee statement.json >run/readyd/roles/web.json
`

func newHome(t *testing.T, node *lab.Node) *home {
	h := &home{node: node, dir: lab.Dir(t)}
	const oneRole = "[agent]\nlisten = ''\n[role.web.probe.up]\ntype = 'file'\npath = '/etc/passwd'\n"
	files := map[string]string{
		"etc/readyd/readyd.toml":     configuration(),
		"etc/readyd/conf.d/web.toml": "# It adds nothing.\n",
		"shop.toml":                  oneRole,
		"services.json":              `[{"name": "shop"}]`,
		"web.toml":                   oneRole,
		"extra.toml":                 "[role.extra.probe.done]\ntype = 'mark'\n",
		"heat.json":                  `{"id": "1", "config": "[role.extra]\nsettle = 0\nprobe.up = { type = 'file', path = '/' }", "inputs": []}`,
		"token":                      "a-token\n",
		"run/heat-token":             "a-token\n",
		"etcd-password":              "a-password\n",
		"etcd-ca.pem":                readFile(t, "/etc/ssl/certs/ca-certificates.crt"),
	}
	for _, name := range []string{"db", "web", "shop", "fleet", "others", "nodes"} {
		files[name+".txt"] = "db1\ndb2\ndb3\n"
	}
	for name, content := range files {
		lab.WriteFile(t, filepath.Join(h.dir, name), content)
	}
	// Stand-ins for the programs that the commands call. No other program is on their PATH.
	for name, script := range map[string]string{"apt-get": "", "systemctl": "", "deploy-shop": "", "puppet": "echo keys"} {
		if err := os.Chmod(lab.WriteFile(t, filepath.Join(h.dir, "bin", name), "#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	lab.Host().Run(t, "chown", "-R", "daemon:daemon", h.dir).Expect(t, 0)

	h.start(t, "exec readyd serve")
	lab.Eventually(t, "the agent to answer", func() error {
		if result := h.start(t, "readyd identity").Wait(t); result.Code != 0 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	h.start(t, "PATH=$PATH:/usr/bin"+furnish).Wait(t).Expect(t, 0)
	return h
}

// start runs a script in the home, with the variables that the manual's commands use.
func (h *home) start(t *testing.T, script string) *lab.Process {
	const url = "http://127.0.0.1:1/v1/signal"
	return h.node.Start(t, lab.As("daemon", "env", "-i", "--chdir", h.dir,
		"PATH="+h.dir+"/bin:"+filepath.Dir(lab.Binary(t)), "HOME="+h.dir, "XDG_CONFIG_HOME="+h.dir+"/etc", "READYD_SOCKET="+h.dir+"/sock",
		"endpoint="+url, "url="+url, "next="+url, "heat="+url, "stack_id=1", "role=web", "deployment=1.4.2", "host=db1", "node=db1",
		"/bin/sh", "-euc", script)...)
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
