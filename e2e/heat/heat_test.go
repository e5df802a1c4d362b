//go:build e2e

// Package heat tests `readyd heat`, and the templates that ship with it, against a real Heat.
package heat

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/readyd/readyd/e2e/lab"
)

const (
	shipped = "../../packaging/heat/"
	// The shop's replies hold this, and it must never get to Heat.
	secret = "hunter2"
)

func TestHeat(t *testing.T) {
	h := startHeat(t)
	shop := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"version": "1.4.2", "password": %q}`, secret)
	})}
	listener := h.Listen(t, "127.0.0.1:8080")
	go func() { _ = shop.Serve(listener) }()
	defer shop.Close()

	t.Run("wait_condition_ready", func(t *testing.T) {
		s := h.create(t, shipped+"wait-condition.yaml", "1.4.2")
		s.boot(t, "5m").Expect(t, 0, "signalled SUCCESS")
		s.ends(t, "CREATE_COMPLETE")
	})
	t.Run("wait_condition_failed", func(t *testing.T) {
		s := h.create(t, shipped+"wait-condition.yaml", "1.4.3")
		s.boot(t, "2s").Expect(t, 0, "signalled FAILURE")
		s.ends(t, "CREATE_FAILED", "web is failed (never_ready)", "probe health", "version")
		s.keepsNoSecret(t, "/resources/handle/metadata")
	})
	t.Run("handles_count_nodes", h.testHandlesCountNodes)
	for _, handle := range []string{"signed", "aws"} {
		t.Run("failure_to_"+handle, func(t *testing.T) {
			s := h.create(t, "testdata/handles.yaml", "")
			h.Readyd(t, "heat", "signal", "--url", s.handleURL(t, handle), "--handle", handle, "--exit-code", "1", "--reason", "no disk").Expect(t, 0)
			s.value(t, s.url+"/resources/"+handle+"_wait/events", `events.#(resource_status_reason%"*no disk*").resource_status`)
			s.ends(t, "CREATE_FAILED", "no disk")
		})
	}
	t.Run("software_deployment", h.testSoftwareDeployment)
	t.Run("stock_image", h.testStockImage)
	t.Run("docs_wait_condition", h.testThePagesWaitCondition)
	t.Run("docs_deployment", h.testThePagesDeployment)
}

// boot runs the server's user data beside a real agent, with the role's deadline changed.
func (s stack) boot(t *testing.T, deadline string) lab.Result {
	agent := s.StartAgent(t, "")
	events := s.url + "/resources/server/events"
	created := s.value(t, events, `events.#(resource_status=="CREATE_COMPLETE").id`).Str
	script := s.value(t, events+"/"+created, "event.resource_properties.user_data").Str
	script = strings.NewReplacer("/etc/readyd", agent.ConfigDir, "systemctl start", "true", `"5m"`, `"`+deadline+`"`).Replace(script)
	cmd := s.Command("sh", "-c", script)
	cmd.Env = agent.Env(t)
	return lab.Run(t, cmd)
}

func (s stack) keepsNoSecret(t *testing.T, path string) {
	t.Helper()
	if stored := s.call(t, "GET", s.url+path, nil).Raw; strings.Contains(stored, secret) || !strings.Contains(stored, "never_ready") {
		t.Errorf("want the verdict and no reply of the shop's in %s", stored)
	}
}

func (s stack) handleURL(t *testing.T, handle string) string {
	s.value(t, s.url+"/resources/"+handle+"/events", `events.#(resource_status=="CREATE_COMPLETE").id`)
	url := s.value(t, s.url+"/outputs/"+handle, "output.output_value").Str
	if handle == "signed" {
		return gjson.Get(url, "alarm_url").Str
	}
	return url
}

// isRefused runs readyd until it complains with words, and ends its retries.
func (h server) isRefused(t *testing.T, words string, args ...string) lab.Result {
	t.Helper()
	p := h.Start(t, append([]string{lab.Binary(t)}, args...)...)
	lab.Eventually(t, words, func() error {
		if !strings.Contains(p.Output(), words) {
			return fmt.Errorf("it printed %q", p.Output())
		}
		return nil
	})
	result := p.Stop(t)
	if result.Code == 0 {
		t.Fatalf("want a refusal, got %s", result)
	}
	return result
}

func (h server) testHandlesCountNodes(t *testing.T) {
	s := h.create(t, "testdata/handles.yaml", "")
	for handle, wrong := range map[string]string{"token": "signed", "signed": "aws", "aws": "signed"} {
		signal := []string{"heat", "signal", "--url", s.handleURL(t, handle), "--exit-code", "0", "--handle"}
		h.isRefused(t, "--handle", append(signal, wrong)...)
		for _, id := range []string{"a", "a", "b"} {
			h.Readyd(t, append(signal, handle, "--id", id)...).Expect(t, 0)
		}
		s.value(t, s.url+"/resources/"+handle+"/metadata", "metadata.b")
		stored := s.call(t, "GET", s.url+"/resources/"+handle+"/metadata", nil).Get("metadata").Map()
		if ids := slices.Sorted(maps.Keys(stored)); !slices.Equal(ids, []string{"a", "b"}) {
			t.Errorf("%s counted %v", handle, ids)
		}
	}
	s.ends(t, "CREATE_COMPLETE")
}

// testSoftwareDeployment creates a stack, and then updates it, by way of a pause,
// to a version that the shop does not run.
func (h server) testSoftwareDeployment(t *testing.T) {
	const template = shipped + "software-deployment.yaml"
	agent := h.StartAgent(t, "")
	s := h.create(t, template, "1.4.2")
	s.deploy(t, agent, "1.4.2", "5m").Expect(t, 0)
	s.ends(t, "CREATE_COMPLETE")
	if verdict := s.value(t, s.url+"/outputs/verdict", "output.output_value").Str; verdict != "web is ready" {
		t.Errorf("the stack's output is %q", verdict)
	}
	s.provesReady(t, "1.4.2")

	resume := []string{"heat", "signal", "--url", s.url + "/resources/server/signal", "--token", "unchecked", "--unset-hook", "pre-update"}
	h.isRefused(t, "not paused", resume...).Expect(t, 3)

	s.call(t, "PUT", s.url, request(t, template, "1.4.3", shipped+"pause-update.yaml"))
	s.value(t, s.url+"/resources/server/events", `events.#(resource_status_reason%"*paused*").id`)
	lab.Consistently(t, 2*time.Second, "the pause", func() error {
		if s.call(t, "GET", deployments, nil).Get(s.ofVersion("1.4.3")).Exists() {
			return fmt.Errorf("the update went on")
		}
		return nil
	})
	h.Readyd(t, resume...).Expect(t, 0, "cleared")

	s.deploy(t, agent, "1.4.3", "2s").Expect(t, 1)
	s.ends(t, "UPDATE_FAILED", "web is failed (never_ready)", "probe health")
	s.keepsNoSecret(t, "/resources/ready")
	if files, _ := filepath.Glob(filepath.Join(agent.ConfigDir, "conf.d", "*")); len(files) != 1 {
		t.Errorf("the update should have replaced the first file: %v", files)
	}
}

// deployments is what the server would poll; testdata/server.yaml has its id.
const deployments = api + "/software_deployments/metadata/00000000-0000-4000-8000-000000000001"

// ofVersion is the path to the stack's deployment of a version. All stacks share the server's id.
func (s stack) ofVersion(version string) string {
	id := strings.TrimPrefix(s.url, api+"/stacks/")
	return `metadata.#(inputs.#(value=="` + id + `"))#|#(inputs.0.value=="` + version + `")`
}

// deploy does the part of heat-config: it hands what Heat has for the server to
// the hook, and the hook's answer to Heat.
func (s stack) deploy(t *testing.T, agent *lab.Agent, version, deadline string) lab.Result {
	job := s.value(t, deployments, s.ofVersion(version))
	wrapper, err := filepath.Abs(shipped + job.Get("group").Str)
	if err != nil {
		t.Fatal(err)
	}
	cmd := s.Command(wrapper, "--config", agent.ConfigDir)
	cmd.Env, cmd.Stdin = agent.Env(t), strings.NewReader(strings.ReplaceAll(job.Raw, `\"5m\"`, `\"`+deadline+`\"`))
	result := lab.Run(t, cmd)
	s.call(t, "POST", job.Get(`inputs.#(name=="deploy_signal_id").value`).Str, json.RawMessage(result.Stdout))
	return result
}
