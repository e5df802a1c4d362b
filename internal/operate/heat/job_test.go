package heat

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// jobWith reads a job whose inputs are given as "name", JSON value, and so on.
func jobWith(config string, pairs ...string) (*Job, error) {
	var inputs []string
	for i := 0; i < len(pairs); i += 2 {
		inputs = append(inputs, fmt.Sprintf(`{"name": %q, "value": %s}`, pairs[i], pairs[i+1]))
	}
	return ReadJob(strings.NewReader(`{"id": "c1", "config": ` + config + `, "inputs": [` + strings.Join(inputs, ",") + `]}`))
}

func TestInputs(t *testing.T) {
	for _, c := range []struct {
		inputs []string
		want   string
	}{
		{nil, "CREATE c1 [] 0s"},
		{[]string{"deploy_action", `"UPDATE"`, "deployment", `1.10`, "timeout", `90`}, "UPDATE 1.10 [] 1m30s"},
		{[]string{"roles", `"a, b"`, "timeout", `"2m"`}, "CREATE c1 [a b] 2m0s"},
		{[]string{"roles", `["a", "b"]`}, "CREATE c1 [a b] 0s"},
		// heat-config makes text of whatever is declared a String.
		{[]string{"roles", `"['a', 'b']"`, "timeout", `"None"`}, "CREATE c1 [a b] 0s"},
		{[]string{"deployment", `"None"`}, "the deployment id is empty"},
		{[]string{"deployment", `null`}, "the deployment id is empty"},
		{[]string{"deployment", `"a b"`}, "input deployment"},
		{[]string{"roles", `"a/b"`}, "input roles"},
		{[]string{"timeout", `"soon"`}, "input timeout"},
		{[]string{"file", `"../readyd"`}, "input file"},
	} {
		job, err := jobWith(`""`, c.inputs...)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(job.Action, " ", job.Deployment, " ", job.Roles, " ", job.Timeout)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.inputs, got, c.want)
		}
	}
}

func TestADeleteNeedsOnlyItsFile(t *testing.T) {
	job, err := jobWith(`"port = '${input.port}'"`, "deploy_action", `"DELETE"`, "deployment", `null`, "file", `"shop"`)
	if err != nil || job.Config != nil || !strings.Contains(job.File, "shop") {
		t.Errorf("got %+v, %v", job, err)
	}
}

func TestEachResourceHasAFileOfItsOwn(t *testing.T) {
	owners := map[string]string{}
	for _, resource := range []string{"a b", "a_b", "a/b", "../../x", "é", "è", strings.Repeat("x", 255), strings.Repeat("x", 254)} {
		job, err := jobWith(`""`, "deploy_stack_id", `"shop/1"`, "deploy_resource_name", `"`+resource+`"`)
		if err != nil {
			t.Fatal(err)
		}
		if other, taken := owners[job.File]; taken || filepath.Base(job.File) != job.File || len(job.File) > 230 {
			t.Errorf("%q gets %q, as does %q", resource, job.File, other)
		}
		owners[job.File] = resource
	}
}

func TestAStructuredConfigKeepsItsTypes(t *testing.T) {
	job, err := jobWith(`{"Role": {"web": {"settle": 1.5, "flap_limit": 3, "requires": ["db"]}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"settle = 1.5\n", "flap_limit = 3\n", `requires = ["db"]`} {
		if !strings.Contains(job.Config.TOML(), line) {
			t.Errorf("want %q in\n%s", line, job.Config.TOML())
		}
	}
	if roles := job.Config.Roles(); fmt.Sprint(roles) != "[web]" {
		t.Errorf("it names %v", roles)
	}
}

func FuzzReadJob(f *testing.F) {
	f.Add(`{"id": "c1", "config": "[role.a]", "inputs": [{"name": "deploy_resource_name", "value": "../x"}]}`)
	f.Add(`{"id": "c1", "config": {"role": {"a": [null, {"b": 1e999}]}}}`)
	f.Add(`{"id": "c1", "config": [1]}`)
	f.Fuzz(func(t *testing.T, input string) {
		job, err := ReadJob(strings.NewReader(input))
		if err == nil && (!strings.HasPrefix(job.File, "heat") || filepath.Base(job.File) != job.File || job.Deployment == "") {
			t.Errorf("file %q, deployment %q", job.File, job.Deployment)
		}
	})
}
