//go:build e2e

package heat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/readyd/readyd/e2e/lab"
)

const api = "http://127.0.0.1:8004/v1/admin"

// One process runs both APIs and the engine. With no Keystone, it checks neither
// tokens nor signatures.
const heatConfig = `[DEFAULT]
transport_url = fake://
num_engine_workers = 1
deferred_auth_method = password
auth_encryption_key = readyd-e2e-readyd-e2e-readyd-e2e
keystone_backend = heat.engine.clients.os.keystone.fake_keystoneclient.FakeKeystoneClient
heat_waitcondition_server_url = http://127.0.0.1:8000/v1/waitcondition
[database]
connection = sqlite:///%[1]s/heat.db
sqlite_synchronous = false
[paste_deploy]
api_paste_config = %[1]s/paste.ini
[oslo_policy]
policy_file = %[1]s/policy.yaml
[noauth]
token_response = %[1]s/token.json
[clients_heat]
url = http://127.0.0.1:8004/v1/%%(tenant_id)s
[heat_api]
bind_host = 127.0.0.1
workers = 1
[heat_api_cfn]
bind_host = 127.0.0.1
workers = 1
`

const pasteConfig = `[pipeline:heat-api]
pipeline = faults noauth context versions native
[pipeline:heat-api-cfn]
pipeline = cfn-versions noauth context cfn
[app:native]
paste.app_factory = heat.common.wsgi:app_factory
heat.app_factory = heat.api.openstack.v1:API
[app:cfn]
paste.app_factory = heat.common.wsgi:app_factory
heat.app_factory = heat.api.cfn.v1:API
[filter:faults]
paste.filter_factory = heat.common.wsgi:filter_factory
heat.filter_factory = heat.api.openstack:faultwrap_filter
[filter:versions]
paste.filter_factory = heat.common.wsgi:filter_factory
heat.filter_factory = heat.api.openstack:version_negotiation_filter
[filter:cfn-versions]
paste.filter_factory = heat.common.wsgi:filter_factory
heat.filter_factory = heat.api.cfn:version_negotiation_filter
[filter:noauth]
paste.filter_factory = heat.common.noauth:filter_factory
[filter:context]
paste.filter_factory = heat.common.context:ContextMiddleware_filter_factory
`

const tokenInfo = `{"token": {
  "methods": ["password"], "expires_at": "2999-01-01T00:00:00Z", "roles": [{"id": "admin", "name": "admin"}],
  "user": {"id": "admin", "name": "admin", "domain": {"id": "default"}},
  "project": {"id": "admin", "name": "admin", "domain": {"id": "default"}},
  "catalog": [{"type": "orchestration", "endpoints": [{"interface": "public", "url": "` + api + `"}]}]
}}`

// server is a real Heat, in a namespace with no route out.
type server struct{ *lab.Node }

func startHeat(t *testing.T) server {
	h, dir := server{lab.Isolated(t)}, lab.Dir(t)
	lab.WriteFile(t, filepath.Join(dir, "paste.ini"), pasteConfig)
	lab.WriteFile(t, filepath.Join(dir, "token.json"), tokenInfo)
	// The test has only the admin role, and also plays the server.
	lab.WriteFile(t, filepath.Join(dir, "policy.yaml"), `"software_deployments:metadata": "role:admin"`)
	config := lab.WriteFile(t, filepath.Join(dir, "heat.conf"), fmt.Sprintf(heatConfig, dir))
	h.Run(t, "env", "-i", "PATH=/usr/bin:/bin", "heat-manage", "--config-file", config, "db_sync").Expect(t, 0)
	process := h.Start(t, "env", "-i", "PATH=/usr/bin:/bin", "heat-all", "--config-file", config)
	lab.Eventually(t, "Heat to serve", func() error {
		if !process.Running() {
			t.Fatalf("Heat ended with %s", process.Wait(t))
		}
		_, err := h.Get(api + "/stacks")
		return err
	})
	return h
}

func (h server) try(method, url string, body any) (gjson.Result, error) {
	var payload []byte
	if body != nil {
		payload, _ = json.Marshal(body)
	}
	req, err := http.NewRequest(method, url, bytes.NewReader(payload))
	if err != nil {
		return gjson.Result{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := h.HTTPClient().Do(req)
	if err != nil {
		return gjson.Result{}, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, answer)
	}
	return gjson.ParseBytes(answer), err
}

func (h server) call(t *testing.T, method, url string, body any) gjson.Result {
	t.Helper()
	answer, err := h.try(method, url, body)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

type stack struct {
	server
	url string
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// noNova is the environment in which testdata/server.yaml stands in for a server.
const noNova = `resource_registry: {"OS::Nova::Server": server.yaml}`

// request is the body that creates or updates a stack. environment may be "", and
// parameters alternates names and values.
func request(t *testing.T, template, version, environment string, parameters ...string) map[string]any {
	files := map[string]string{
		"server.yaml":    read(t, "testdata/server.yaml"),
		"stock-image.sh": read(t, shipped+"stock-image.sh"),
		"no-nova.yaml":   noNova,
	}
	environments := []string{"no-nova.yaml"}
	if environment != "" {
		files["more.yaml"], environments = read(t, environment), append(environments, "more.yaml")
	}
	body := map[string]any{"template": read(t, template), "files": files, "environment_files": environments, "disable_rollback": true}
	if version != "" {
		all := map[string]string{"image": "shop-" + version, "flavor": "f", "network": "n", "version": version}
		for pair := range slices.Chunk(parameters, 2) {
			all[pair[0]] = pair[1]
		}
		body["parameters"] = all
	}
	return body
}

func (h server) create(t *testing.T, template, version string, parameters ...string) stack {
	t.Helper()
	name := strings.ReplaceAll(t.Name(), "/", "-")
	body := request(t, template, version, "", parameters...)
	body["stack_name"] = name
	return stack{h, api + "/stacks/" + name + "/" + h.call(t, "POST", api+"/stacks", body).Get("stack.id").Str}
}

// value waits until the JSON at url has something at path.
func (h server) value(t *testing.T, url, path string) (value gjson.Result) {
	t.Helper()
	lab.Eventually(t, path, func() error {
		answer, err := h.try("GET", url, nil)
		value = answer.Get(path)
		if err == nil && value.String() == "" {
			return fmt.Errorf("it is not in %s", answer)
		}
		return err
	})
	return value
}

func (s stack) status(t *testing.T) (status, reason string) {
	t.Helper()
	answer := s.call(t, "GET", s.url+"?resolve_outputs=false", nil)
	return answer.Get("stack.stack_status").Str, answer.Get("stack.stack_status_reason").Str
}

// ends waits for the stack to come to rest, which must be in status, with texts in the reason.
func (s stack) ends(t *testing.T, want string, texts ...string) {
	t.Helper()
	action, _, _ := strings.Cut(want, "_")
	var status, reason string
	lab.Eventually(t, "the stack to end", func() error {
		status, reason = s.status(t)
		if !strings.HasPrefix(status, action) || strings.HasSuffix(status, "_IN_PROGRESS") {
			return fmt.Errorf("it is %s: %s", status, reason)
		}
		return nil
	})
	for _, text := range append(texts, "") {
		if status != want || !strings.Contains(reason, text) {
			t.Fatalf("the stack is %s: %s; want %s: %s", status, reason, want, text)
		}
	}
}
