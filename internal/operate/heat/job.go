package heat

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/operate/dropin"
)

// maxJob leaves room for a configuration of 1 MiB, escaped, and its inputs.
const maxJob = 8 << 20

// Job is one software deployment, as heat-config hands it to a hook. Of the
// inputs it keeps only those that it uses: the others include passwords.
type Job struct {
	// Action is CREATE, UPDATE, RESUME, SUSPEND or DELETE.
	Action     string
	Config     *dropin.Document // nil for none
	File       string           // its name in conf.d
	Deployment string
	Roles      []string      // empty for those that Config names
	Timeout    time.Duration // 0 for as long as the roles may take
}

// ReadJob reads a hook's standard input.
func ReadJob(r io.Reader) (*Job, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxJob+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the standard input: %w", err)
	}
	if len(data) > maxJob {
		return nil, errors.New("the standard input is over the limit of 8 MiB")
	}
	var raw struct {
		ID     string
		Config any
		Inputs []struct {
			Name  string
			Value any
		}
	}
	decoder := json.NewDecoder(strings.NewReader(text.Decode(data)))
	decoder.UseNumber()
	if decoder.Decode(&raw) != nil || raw.ID == "" {
		return nil, errors.New("the standard input is not a software deployment; it must be a JSON object with id, config and inputs")
	}
	in := inputs{}
	for _, input := range raw.Inputs {
		in[input.Name] = input.Value
	}

	job := &Job{Action: strings.ToUpper(cmp.Or(in.text("deploy_action"), "CREATE"))}
	var mistakes [5]error
	job.File, mistakes[1] = in.file()
	if job.Action == "DELETE" { // a mistake in the rest must not keep the file, or the stack, from going
		return job, mistakes[1]
	}
	job.Config, mistakes[0] = asDocument(raw.Config, in)
	job.Deployment, mistakes[2] = in.deployment(raw.ID)
	job.Roles, mistakes[3] = in.roles()
	job.Timeout, mistakes[4] = in.timeout()
	return job, errors.Join(mistakes[:]...)
}

type inputs map[string]any

// text returns "" for an input that has no value, which heat-config turns into
// "None" if its type is String.
func (in inputs) text(name string) string {
	if in[name] == nil || in[name] == "None" {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(in[name]))
}

// deployment falls back on the config's id, which Heat makes anew for each update.
func (in inputs) deployment(configID string) (string, error) {
	id := configID
	if _, declared := in["deployment"]; declared {
		id = in.text("deployment")
	}
	if err := names.CheckID("deployment id", id); err != nil {
		return "", fmt.Errorf("input deployment: %w", err)
	}
	return id, nil
}

func (in inputs) roles() ([]string, error) {
	list := in.text("roles")
	// A list has become Go's or Python's way of printing one by now.
	roles := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(" \t\n,[]'\"", r) })
	for _, role := range roles {
		if err := names.Check(role); err != nil {
			return nil, fmt.Errorf("input roles: %w", err)
		}
	}
	return roles, nil
}

func (in inputs) timeout() (time.Duration, error) {
	if in.text("timeout") == "" {
		return 0, nil
	}
	d, err := text.ParseDuration(in.text("timeout"))
	if err != nil {
		return 0, fmt.Errorf("input timeout: %w", err)
	}
	return d, nil
}

// file names the drop-in after the stack and the resource, so that an update replaces it.
func (in inputs) file() (string, error) {
	if name := strings.TrimSuffix(in.text("file"), ".toml"); name != "" {
		if err := names.Check(name); err != nil {
			return "", fmt.Errorf("input file: %w", err)
		}
		return "heat-" + name + ".toml", nil
	}
	stack, _, _ := strings.Cut(in.text("deploy_stack_id"), "/")
	resource := in.text("deploy_resource_name")
	name := strings.Trim(stack+"."+resource, ".")
	if name == "" {
		return "heat.toml", nil
	}
	safe := strings.Map(func(r rune) rune {
		if r == '.' || names.Check(string(r)) == nil {
			return r
		}
		return '_'
	}, name)
	const longest = 200
	if safe != name || len(safe) > longest {
		safe = fmt.Sprintf("%.*s-%.4x", longest, safe, sha256.Sum256([]byte(name)))
	}
	return "heat-" + safe + ".toml", nil
}
