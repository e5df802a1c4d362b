//go:build e2e

package puppet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

type params = map[string]any

// task is a stand-in for Bolt, which Debian does not have. It keeps to Bolt's
// contract: only the task and the files that its metadata lists are uploaded,
// only declared parameters are passed, and they come as JSON on standard input.
// An empty kind stands for success.
func (m *machine) task(t *testing.T, name string, given params, kind string) (answer map[string]any) {
	t.Helper()
	var metadata struct {
		InputMethod  string `json:"input_method"`
		SupportsNoop bool   `json:"supports_noop"`
		Files        []string
		Parameters   map[string]any
	}
	decode(t, lab.Result{Stdout: readFile(t, module(t)+"/tasks/"+name+".json")}, &metadata)
	if metadata.InputMethod != "stdin" {
		t.Fatalf("the input method is %q", metadata.InputMethod)
	}
	for key := range given {
		if metadata.Parameters[key] == nil && !(key == "_noop" && metadata.SupportsNoop) {
			t.Fatalf("the task %s does not take %s", name, key)
		}
	}
	folder, script := "/run/bolt-"+name+"/", "readyd/tasks/"+name+".rb"
	for _, file := range append(metadata.Files, script) {
		m.write(t, folder+file, readFile(t, filepath.Join(module(t), "..", file)))
	}
	input := params{"_task": "readyd::" + name, "_installdir": folder}
	maps.Copy(input, given)
	stdin, err := json.Marshal(input)
	if err != nil {
		t.Fatal(err)
	}
	cmd := m.command(folder + script)
	cmd.Stdin = bytes.NewReader(stdin)
	result := lab.Run(t, cmd)
	t.Log(result)
	expectNo(t, result.String(), "hunter2", `"jws"`)

	decode(t, result, &answer)
	failure, _ := answer["_error"].(map[string]any)
	if kind == "" && (result.Code != 0 || failure != nil) || kind != "" && (result.Code == 0 || failure["kind"] != kind || failure["msg"] == "") {
		t.Fatalf("want the error kind %q, got %s", kind, result)
	}
	return answer
}

// runTheTasksOfThePage runs each line "bolt task run TASK --targets HOST KEY=VALUE..." of docs/puppet.md.
func (m *machine) runTheTasksOfThePage(t *testing.T) {
	t.Helper()
	for line := range strings.Lines(lab.DocBlock(t, "puppet.md", "bolt task run")) {
		words, given := strings.Fields(line), params{}
		for _, word := range words[6:] {
			key, value, _ := strings.Cut(word, "=")
			given[key] = value
		}
		name := strings.TrimPrefix(words[3], "readyd::")
		m.task(t, name, given, "")
		if held := m.statement(t, "db").Reason == readiness.Held; held != (name == "drain") {
			t.Fatalf("after the task %s, held is %v", name, held)
		}
	}
}

func TestTasks(t *testing.T) {
	t.Parallel()
	network := lab.NewNetwork(t, 2)
	m := newMachine(t, network.Nodes[0])
	m.task(t, "wait", params{"role": "db"}, "readyd/error")
	m.startAgent(t)

	const role = "[role.db]\nsettle = 0\nprobe.up = { type = 'exec', command = 'echo hunter2', interval = '200ms' }\n"
	peer := network.Nodes[1].StartAgent(t, role)
	peer.SaveKey(t, m.path("/etc/readyd/keys"))
	m.write(t, "/etc/readyd/readyd.toml", role+fmt.Sprintf(`drain = { peers = [%q], trust = "keys", keep = 1 }`, peer.Address))
	m.write(t, "/etc/readyd/conf.d/options.toml", readFile(t, "../salt/testdata/options.toml"))
	m.run(t, "readyd", "begin", "db", "--deployment", "1.4.2").Expect(t, 0)

	if answer := m.task(t, "wait", params{"role": "db", "deployment": "1.4.2", "timeout": nil, "fail_fast": false}, ""); answer["ready"] != true {
		t.Errorf("the answer is %v", answer)
	}
	m.task(t, "wait", params{"role": "db", "deployment": "1.4.3", "timeout": 5}, "readyd/pending")
	m.task(t, "wait", params{"role": "db", "deployment": ""}, "readyd/usage")
	m.task(t, "wait", params{"role": "doomed", "fail_fast": true}, "readyd/failed")
	m.task(t, "wait", params{"role": "db", "socket": "/run/none.sock", "timeout": "500ms"}, "readyd/no-answer")
	m.task(t, "wait", params{"role": "db", "nodes": []string{peer.Address}, "trust": "/etc/readyd/keys"}, "")
	m.task(t, "wait", params{"role": "db", "nodes": "127.0.0.1", "trust": "/etc/readyd/keys", "timeout": 5}, "readyd/not-trusted")
	m.task(t, "wait", params{"role": "db", "nodes": []string{}}, "readyd/usage")

	// A value reaches the command as it is, with no shell in between.
	m.write(t, "/run/"+awkward, peer.Address+"\n")
	m.task(t, "wait", params{"role": "db", "nodes_file": "/run/" + awkward, "insecure": true}, "")

	m.task(t, "wait", params{"role": "once", "max_age": "1h", "timeout": 10}, "")
	together := m.task(t, "drain", params{"role": "batch", "with": []string{"127.0.0.1:1", "127.0.0.1:2"}}, "readyd/failed")
	if !strings.Contains(fmt.Sprint(together["cause"]), "has only 1 other") {
		t.Errorf("the peers that leave too were counted: %v", together)
	}

	if answer := m.task(t, "prepare", params{"role": "db", "deployment": "1.4.3"}, ""); answer["changed"] != true {
		t.Errorf("the answer is %v", answer)
	}
	m.task(t, "drain", params{"role": "db", "_noop": true}, "")
	m.expectRole(t, "db", readiness.Ready, "1.4.2")
	m.task(t, "drain", params{"role": "db", "as": "bolt"}, "")
	if s := m.statement(t, "db"); s.Reason != readiness.Held {
		t.Fatalf("after the drain the role is %s (%s)", s.State, s.Reason)
	}
	if answer := m.task(t, "release", params{"role": "db", "as": "another"}, ""); answer["changed"] != false {
		t.Errorf("another holder lifted the drain: %v", answer)
	}
	for _, want := range []bool{true, false} {
		if answer := m.task(t, "release", params{"role": "db", "as": "bolt"}, ""); answer["changed"] != want {
			t.Errorf("want changed to be %v in %v", want, answer)
		}
	}
	m.task(t, "wait", params{"role": "db"}, "")
	m.runTheTasksOfThePage(t)

	peer.Readyd(t, "hold", "db").Expect(t, 0)
	refused := m.task(t, "drain", params{"role": "db", "timeout": 5}, "readyd/failed")
	if !strings.Contains(fmt.Sprint(refused["peers"]), peer.Address) {
		t.Errorf("the refusal does not name the peer: %v", refused)
	}
	m.expectRole(t, "db", readiness.Ready, "1.4.2")
}
