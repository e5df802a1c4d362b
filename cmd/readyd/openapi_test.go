package main

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"mime"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/readyd/readyd/readiness"
)

const describedAgent = `
[agent]
token = "sesame"
labels = { rack = "r1" }

[role.up]
settle = 0
[role.up.probe.version]
type = "exec"
command = ["echo", '{"v":"1"}']
capture = { version = "v" }
[role.up.probe.extra]
type = "mark"
optional = true

[role.down]
deadline = 0
[role.down.probe.script]
type = "exec"
command = "exit 1"

[role.held.probe.done]
type = "mark"

[report.local]
type = "file"
dir = "roles"
`

func readYAML(t *testing.T, path string) (doc map[string]any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(data, &doc)
	}
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// dig follows keys down a document, and gives nil if one is missing.
func dig(doc map[string]any, keys ...string) map[string]any {
	for _, key := range keys {
		doc, _ = doc[key].(map[string]any)
	}
	return doc
}

func startDescribedAgent(t *testing.T) (address string) {
	dir, err := os.MkdirTemp("", "readyd")
	if err == nil {
		t.Cleanup(func() { os.RemoveAll(dir) })
		err = os.WriteFile(filepath.Join(dir, "a.toml"), []byte(describedAgent), 0o600)
	}
	readyd := func(line string) *exec.Cmd {
		cmd := exec.Command("readyd", strings.Fields(line+" --socket sock")...)
		cmd.Dir = dir
		return cmd
	}
	address = unusedAddress()
	agent := readyd("serve --config a.toml --state-dir state --listen " + address)
	if err != nil || agent.Start() != nil {
		t.Fatal("cannot start the agent", err)
	}
	t.Cleanup(func() { _, _ = agent.Process.Kill(), agent.Wait() })
	const wait = "wait up --timeout 1m"
	for _, line := range []string{wait, "begin up --deployment 0.9", wait, "begin up --deployment 1.0+a", wait, "hold held --why disk"} {
		if output, err := readyd(line).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
	return address
}

// Every answer that the OpenAPI file lists is drawn from a real agent, and must fit its schema.
func TestOpenAPIDescribesRealAnswers(t *testing.T) {
	t.Parallel()
	address, api := startDescribedAgent(t), readYAML(t, "../../docs/openapi.yaml")
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("../../docs/openapi.json", api); err != nil {
		t.Fatal(err)
	}
	undrawn := map[string]bool{}
	for route := range dig(api, "paths") {
		for status := range dig(api, "paths", route, "get", "responses") {
			undrawn[route+" "+status] = status != "default"
		}
	}
	const role, serving = "/v1/roles/{role}", "/v1/serving/{role}"
	for _, c := range []struct {
		route, target string
		status        int
	}{
		{role, "/v1/roles/up?deployment=1.0%2Ba&nonce=n1&after=0&wait=1s", 200},
		{role, "/v1/roles/up?deployment=2", 503},
		{role, "/v1/roles/down", 503},
		{role, "/v1/roles/held", 503},
		{role, "/v1/roles/other", 404},
		{role, "/v1/roles/up?wait=1s", 400},
		{role, "/v1/roles/up", 401},
		{serving, "/v1/serving/up", 200},
		{serving, "/v1/serving/up?deployment=2", 503},
		{serving, "/v1/serving/held", 503},
		{serving, "/v1/serving/other", 404},
		{serving, "/v1/serving/up?deploy=2", 400},
		{serving, "/v1/serving/up", 401},
		{"/v1/roles", "/v1/roles?nonce=n2", 200},
		{"/v1/roles", "/v1/roles?deployment=1", 400},
		{"/v1/roles", "/v1/roles", 401},
		{"/v1/identity", "/v1/identity", 200},
		{"/v1/identity", "/v1/identity", 401},
		{"/metrics", "/metrics", 200},
		{"/metrics", "/metrics", 401},
		{"/healthz", "/healthz", 200},
	} {
		media, body := fetchDescribed(t, "http://"+address+c.target, c.status, c.status != 401 && c.route != "/healthz")
		status := strconv.Itoa(c.status)
		delete(undrawn, c.route+" "+status)
		escape := strings.NewReplacer("/", "~1").Replace
		pointer, shared := dig(api, "paths", c.route, "get", "responses", status)["$ref"].(string)
		if !shared {
			pointer = "#/paths/" + escape(c.route) + "/get/responses/" + status
		}
		schema, err := compiler.Compile("../../docs/openapi.json" + pointer + "/content/" + escape(media) + "/schema")
		if err == nil {
			err = schema.Validate(body)
		}
		if err != nil {
			t.Errorf("%s %s: %v", c.target, status, err)
		} else if schema.Validate(map[string]any{"state": "ready"}) == nil {
			t.Errorf("%s %s: the schema accepts anything", c.target, status)
		}
	}
	for answer, missed := range undrawn {
		if missed {
			t.Errorf("%s is described, but was not seen", answer)
		}
	}
}

func fetchDescribed(t *testing.T, url string, status int, token bool) (media string, body any) {
	t.Helper()
	request, _ := http.NewRequest(http.MethodGet, url, nil)
	if token {
		request.Header.Set("Authorization", "Bearer sesame")
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Fatalf("%s: %s, %v: %s", url, response.Status, err, data)
	}
	media, _, _ = mime.ParseMediaType(response.Header.Get("Content-Type"))
	if !json.Valid(data) {
		return media, string(data)
	}
	if body, err = jsonschema.UnmarshalJSON(bytes.NewReader(data)); err != nil {
		t.Fatal(err)
	}
	return media, body
}

// The schema allows unknown fields, so validation would not show one that it lacks.
func TestTheSchemaListsEveryField(t *testing.T) {
	root := readYAML(t, "../../docs/statement.schema.json")
	for kind, schema := range map[reflect.Type]map[string]any{
		reflect.TypeFor[readiness.Statement](): root,
		reflect.TypeFor[readiness.Node]():      dig(root, "properties", "node"),
		reflect.TypeFor[readiness.Hold]():      dig(root, "properties", "hold"),
		reflect.TypeFor[readiness.Probe]():     dig(root, "properties", "probes", "items"),
		reflect.TypeFor[readiness.Finding]():   dig(root, "properties", "probes", "items", "properties", "findings", "items"),
	} {
		var fields []string
		for field := range kind.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				fields = append(fields, name)
			}
		}
		slices.Sort(fields)
		if listed := slices.Sorted(maps.Keys(dig(schema, "properties"))); !slices.Equal(fields, listed) {
			t.Errorf("%s has %v, and the schema %v", kind, fields, listed)
		}
	}
}
