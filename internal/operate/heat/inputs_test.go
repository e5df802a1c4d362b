package heat

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/operate/dropin"
)

func TestInputsInTheConfig(t *testing.T) {
	for _, c := range []struct{ config, input, want string }{
		{`a = "http://${input.x}:${input.x}/${deployment}"`, `80`, `{"a":"http://80:80/${deployment}"}`},
		{`a = '${input.x}'`, `"1'\n[role.b]\nc = \"\\"`, `{"a":"1'\n[role.b]\nc = \"\\"}`},
		{`a = { b = "${input.x}" }`, `"${input.x}"`, `{"a":{"b":"${input.x}"}}`},
		{`a = "${input.x}"`, `["b", 2]`, `{"a":["b","2"]}`},
		{`command = ["ping", "${input.x}"]`, `["b; c", "d"]`, `{"command":["ping","b; c","d"]}`},
		{"a = 1 # ${input.y}", `1`, `{"a":1}`},
		{`command = "ping ${input.x}"`, `"b"`, "hand an input to a shell"},
		{`a = "${input.y}"`, `1`, `input "y" is not among`},
		{`a = "${input.x"`, `1`, "no closing brace"},
		{`command = ["pgrep", "${inputs.x}"]`, `1`, "misspelt"},
		{`a = "${input.x} ${ Input.x }"`, `1`, "misspelt"},
		{`command = "echo ${input} ${inputs:-a.b}"`, `1`, `{"command":"echo ${input} ${inputs:-a.b}"}`},
		{`a = "${input.x}"`, `null`, "has no value"},
		{`a = "${input.x}"`, `"None"`, "has no value"},
		{`a = "${input.x}"`, `""`, "has no value"},
		{`a = ["${input.x}"]`, `[]`, "has no value"},
		{`a = "-${input.x}"`, `["b"]`, "is not text"},
		{`a = "${input.x}"`, `{"b": 1}`, "is not text"},
		{`a = "${input.x}"`, `"${deployment}"`, "would not stay text"},
	} {
		asText, _ := json.Marshal(c.config)
		asMap, _ := json.Marshal(dropin.Parse([]byte(c.config)))
		for _, config := range [][]byte{asText, asMap} {
			job, err := jobWith(string(config), "x", c.input)
			got := []byte(fmt.Sprint(err))
			if err == nil {
				got, _ = json.Marshal(dropin.Parse([]byte(job.Config.TOML())))
			}
			if !strings.Contains(string(got), c.want) {
				t.Errorf("%s with %s: got %s, want %s", config, c.input, got, c.want)
			}
		}
	}
}

func TestAnInputInJSONTextIsNotLeftAsItIs(t *testing.T) {
	config, _ := json.Marshal(`{"command": ["pgrep", "${input.x}"]}`)
	if _, err := jobWith(string(config), "x", `"shop"`); err == nil || !strings.Contains(err.Error(), "StructuredConfig") {
		t.Errorf("got %v", err)
	}
}
