//go:build e2e

package compat

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	expectFacts(t, "flags.txt", flagsOf(t, newMachine(t), ""))
}

var flagLine = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)

func flagsOf(t *testing.T, m *machine, command string) (facts []string) {
	help := m.readyd(t, command+" --help").Expect(t, 0).Stdout
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	for _, match := range flagLine.FindAllStringSubmatch(flags, -1) {
		value := ""
		if match[3] != "" {
			value = " VALUE"
		}
		for _, name := range strings.Fields(match[1] + " " + match[2]) {
			facts = append(facts, "readyd"+command+" "+name+value)
		}
	}
	if !strings.Contains(help, "[command]") || command == " help" {
		return facts
	}
	completions := m.Run(t, append(strings.Fields(m.binary+" __complete"+command), "")...).Expect(t, 0).Stdout
	for line := range strings.Lines(completions) {
		if name, _, described := strings.Cut(line, "\t"); described {
			facts = append(facts, flagsOf(t, m, command+" "+name)...)
		}
	}
	return facts
}

// fieldsOf lists the path and JSON type of each value in a document.
func fieldsOf(source, document string) (facts []string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		kind := "null"
		switch v := value.(type) {
		case map[string]any:
			kind = "object"
			for name, member := range v {
				walk(path+"."+name, member)
			}
		case []any:
			kind = "array"
			for _, item := range v {
				walk(path+"[]", item)
			}
		case string:
			kind = "string"
		case float64:
			kind = "number"
		case bool:
			kind = "boolean"
		}
		facts = append(facts, fmt.Sprintf("%s: $%s is %s", source, path, kind))
	}
	var value any
	if json.Unmarshal([]byte(document), &value) == nil {
		walk("", value)
	}
	return facts
}

var labelName = regexp.MustCompile(`(\w+)="`)

func metricsOf(page string) (facts []string) {
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "readyd_") {
			name := line[:strings.IndexAny(line, "{ ")]
			facts = append(facts, "metric "+name)
			for _, label := range labelName.FindAllStringSubmatch(line, -1) {
				facts = append(facts, "metric "+name+" has the label "+label[1])
			}
		}
	}
	return facts
}

func TestExitCodesRoutesAndJSON(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.configure(t, "used.toml")
	m.serve(t)
	var facts []string
	run := func(lines ...string) {
		for _, line := range lines {
			r := m.readyd(t, strings.ReplaceAll(line, "CONFIG", m.configDir))
			facts = append(append(facts, fmt.Sprintf("%s: exits %d", line, r.Code)), fieldsOf(line, r.Stdout)...)
		}
	}
	await := func(text string, command ...string) (output string) {
		lab.Eventually(t, text, func() error {
			output = m.Run(t, command...).Stdout
			if !strings.Contains(output, text) {
				return fmt.Errorf("%s printed %s", command, output)
			}
			return nil
		})
		return output
	}

	// A command that returns amid a change prints fields that depend on the moment.
	for _, line := range []string{"begin web --deployment v1", "mark web done", "hold db --why test", "release db"} {
		r := m.readyd(t, line+" --json").Expect(t, 0)
		for _, fact := range fieldsOf(line+" --json", r.Stdout) {
			if !strings.Contains(fact, "$.statement.") || strings.Contains(fact, "$.statement.role ") {
				facts = append(facts, fact)
			}
		}
	}
	m.readyd(t, "wait web db").Expect(t, 0)
	await("broken", m.binary, "status", "web", "--json")
	await("ready", "jq", "-r", ".state", "/run/roles/web.json")
	run("wait web --deployment v1 --json", "wait web --node 127.0.0.1 --insecure --json",
		"status --json", "status web --json", "status web --node 127.0.0.1 --insecure --json", "status web --format nagios",
		"status web --deployment v2", "status absent", "status web --node 127.0.0.1:1 --insecure",
		"status web --node 127.0.0.1 --trust ../../testdata/stored/v1/statement.jwk",
		"verify /run/roles/web.json --insecure --json", "history --json", "identity --json", "version --json", "reload --json",
		"validate --config CONFIG --json", "validate --config /run/absent --json", "check web --config CONFIG --json",
		"drain db --dry-run --json")
	await("ready", "jq", "-r", ".readyd.roles.role_web.state", "/run/facts.d/readyd.json")
	facts = append(facts, fieldsOf("the fact", m.Run(t, "cat", "/run/facts.d/readyd.json").Stdout)...)

	for _, route := range []string{
		"/v1/roles", "/v1/roles/web", "/v1/roles/web?nonce=n&deployment=v1", "/v1/roles/web?deployment=v2", "/v1/roles/web?after=1&wait=1s",
		"/v1/roles/web?mistyped=1", "/v1/roles/absent", "/v1/identity", "/healthz", "/metrics",
	} {
		response, err := m.HTTPClient().Get(agentURL + route)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		must(t, err)
		facts = append(facts, fmt.Sprintf("GET %s: answers %d", route, response.StatusCode))
		facts = append(append(facts, fieldsOf("GET "+route, string(body))...), metricsOf(string(body))...)
	}
	expectFacts(t, "outputs.txt", facts)
}
