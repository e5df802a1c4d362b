//go:build e2e

package heat

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/readyd/readyd/e2e/lab"
)

// template saves a template that has the resources of a fragment of docs/heat.md, and what follows them.
func template(t *testing.T, resources, rest string) string {
	t.Helper()
	return lab.WriteFile(t, lab.Dir(t)+"/template.yaml", `heat_template_version: 2018-08-31
parameters: {image: {type: string}, flavor: {type: string}, network: {type: string}, version: {type: string}}
resources:
  `+strings.ReplaceAll(resources, "\n", "\n  ")+"\n"+rest)
}

func (h server) testThePagesWaitCondition(t *testing.T) {
	file := template(t, lab.DocBlock(t, "heat.md", "OS::Heat::WaitConditionHandle"), `outputs:
  endpoint: {value: {get_attr: [handle, endpoint]}}
  token: {value: {get_attr: [handle, token]}}`)
	for name, c := range map[string]struct{ role, status, reason string }{
		"ready":  {"settle = 0\nprobe.up = { type = 'tcp', address = '127.0.0.1:8080' }", "CREATE_COMPLETE", ""},
		"failed": {"deadline = 0\nprobe.up = { type = 'tcp', address = '127.0.0.1:1' }", "CREATE_FAILED", "web is failed (never_ready)"},
	} {
		t.Run(name, func(t *testing.T) {
			agent, s := h.StartAgent(t, "[role.web]\n"+c.role), h.create(t, file, "1.4.2")
			s.value(t, s.url+"/resources/handle/events", `events.#(resource_status=="CREATE_COMPLETE").id`)
			output := func(name string) string { return s.value(t, s.url+"/outputs/"+name, "output.output_value").Str }
			token := lab.WriteFile(t, lab.Dir(t)+"/token", output("token"))
			cmd := h.Command("sh", "-c", lab.DocBlock(t, "heat.md", "--exit-code $?", "/run/heat-token", token))
			cmd.Env = append(agent.Env(t), "endpoint="+output("endpoint"))
			lab.Run(t, cmd).Expect(t, 0, "signalled")
			s.ends(t, c.status, c.reason)
		})
	}
}

// deploymentTemplate has the page's software deployment, with edits, and what it refers to.
func deploymentTemplate(t *testing.T, edits ...string) string {
	t.Helper()
	// The page's role has the default times. stack.deploy sets this deadline.
	edits = append(edits, "config: |\n", "config: |\n      [role.web]\n      settle = 0\n      deadline = \"5m\"\n")
	return template(t, lab.DocBlock(t, "heat.md", "group: readyd", edits...)+`
install_shop: {type: OS::Heat::None}
server: {type: OS::Nova::Server, properties: {image: i, flavor: f, networks: [{network: n}], user_data_format: SOFTWARE_CONFIG}}`, "")
}

func (h server) testThePagesDeployment(t *testing.T) {
	t.Run("ready", func(t *testing.T) {
		s := h.create(t, deploymentTemplate(t), "1.4.2")
		s.deploy(t, h.StartAgent(t, ""), "1.4.2", "5m").Expect(t, 0)
		s.ends(t, "CREATE_COMPLETE")
	})
	t.Run("failed", func(t *testing.T) {
		s := h.create(t, deploymentTemplate(t), "1.4.3")
		s.deploy(t, h.StartAgent(t, ""), "1.4.3", "2s").Expect(t, 1)
		s.ends(t, "CREATE_FAILED", "web is failed (never_ready)", "probe health", "version")
	})
	t.Run("inputs", h.testThePagesInputs)
}

func (h server) testThePagesInputs(t *testing.T) {
	url, nodes, _ := strings.Cut(lab.DocBlock(t, "heat.md", "${input.port}"), "\n")
	const json = `json = { version = "${deployment}" }`
	// No peer runs, so that probe is optional.
	peers := []string{json, "[role.web.probe.others]", "type = 'peers'", "role = 'web'", "insecure = true", "optional = true", nodes}
	agent, s := h.StartAgent(t, ""), h.create(t, deploymentTemplate(t,
		`url = "http://127.0.0.1:8080/healthz"`, url, json, strings.Join(peers, "\n      "),
		"{name: deployment}", "{name: deployment}, {name: port}, {name: peers, type: CommaDelimitedList}",
		"{get_param: version}", "{get_param: version}, port: 8080, peers: [127.0.0.2, 127.0.0.3]"), "1.4.2")
	s.deploy(t, agent, "1.4.2", "5m").Expect(t, 0)
	s.ends(t, "CREATE_COMPLETE")

	var installed struct {
		Role map[string]struct {
			Probe map[string]struct{ Nodes []string }
		}
	}
	if _, err := toml.DecodeFile(lab.Only(t, filepath.Join(agent.ConfigDir, "conf.d"), "heat-*.toml"), &installed); err != nil {
		t.Fatal(err)
	}
	if got := installed.Role["web"].Probe["others"].Nodes; !slices.Equal(got, []string{"127.0.0.2", "127.0.0.3"}) {
		t.Errorf("the nodes are %q", got)
	}
}

// withoutNovaOrKeystone wraps the real client. It gives a new stack the stand-in
// for a server, and stands in for the issuing of a token.
const withoutNovaOrKeystone = `openstack() {
	case "$1 $2" in
	"stack create") command openstack "$@" -e no-nova.yaml --poll 1 ;;
	"token issue") echo unchecked ;;
	*) command openstack "$@" ;;
	esac
}
`

// testThePagesCommands creates a stack from a stock image, and updates it by way of a pause.
func (h server) testThePagesCommands(t *testing.T, deb string) {
	dir := lab.Dir(t)
	lab.WriteFile(t, dir+"/readyd.deb", deb)
	lab.WriteFile(t, dir+"/web.toml", fmt.Sprintf(stockConfig, "5m"))
	lab.WriteFile(t, dir+"/server.yaml", read(t, "testdata/server.yaml"))
	lab.WriteFile(t, dir+"/no-nova.yaml", noNova)
	start := func(text string, edits ...string) *lab.Process {
		script := lab.DocBlock(t, "heat.md", text, append(edits, "packaging/", lab.Root(t)+"/packaging/")...)
		return h.Start(t, "env", "-i", "-C", dir, "HOME="+dir, "PATH="+filepath.Dir(lab.Binary(t))+":/usr/bin:/bin",
			"OS_AUTH_TYPE=none", "OS_ENDPOINT="+api, "heat="+api, "sh", "-ec", withoutNovaOrKeystone+script)
	}

	s := stack{server: h}
	created := t.Run("create", func(t *testing.T) {
		create := start("stack create", "https://files.example.com", "http://127.0.0.1:8081")
		lab.Eventually(t, "the client to create the stack", func() error {
			if !create.Running() {
				t.Fatalf("it ended with %s", create.Wait(t))
			}
			_, err := h.Get(api + "/stacks/shop/resources")
			return err
		})
		s.url = api + "/stacks/shop/" + h.value(t, api+"/stacks", `stacks.#(stack_name=="shop").id`).Str
		if installed := s.cloudInit(t); installed != deb {
			t.Errorf("dpkg got %q", installed)
		}
		create.Wait(t).Expect(t, 0, "CREATE_COMPLETE")
		s.provesReady(t, "1.4.2")
		statement := lab.WriteFile(t, dir+"/jws", s.value(t, s.url+"/outputs/statement", "output.output_value").Str)
		h.Readyd(t, "verify", statement, "--trust", dir+"/keys/web1.jwk").Expect(t, 0)
	})
	if !created {
		return
	}
	t.Run("update", func(t *testing.T) {
		other := h.StartAgent(t, "[role.db]\nsettle = 0\nprobe.done = { type = 'mark' }")
		other.SaveKey(t, dir+"/keys")
		other.Readyd(t, "begin", "db", "--deployment", "1").Expect(t, 0)
		lab.WriteFile(t, dir+"/others.txt", other.Address+"\n")
		update := start("stack update")
		s.value(t, s.url+"/resources/server/events", `events.#(resource_status_reason%"*paused*").id`)
		other.Readyd(t, "mark", "db", "done").Expect(t, 0)
		update.Wait(t).Expect(t, 0, "cleared")
		s.ends(t, "UPDATE_COMPLETE")
	})
}
