package report

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/host/script"
)

const (
	maxFacts = 8 << 20
	// puppetPath adds the place where Puppet's own packages put it.
	puppetPath = "PATH=/opt/puppetlabs/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// foremanFacts uploads the host's facts with the fact "readyd" among them. An
// upload replaces all of a host's facts, even one that is then refused, so each
// is a complete set, gathered afresh.
type foremanFacts struct {
	*foreman
	command []string
	// ownCommand means that the operator chose command, and so vouches for its facts.
	ownCommand bool
}

func newForemanFacts(t *config.Table, f *foreman) *foremanFacts {
	// Puppet 7 uploads the legacy facts too, so leaving them out would delete them.
	command := []string{"puppet", "facts", "show", "--show-legacy", "--render-as", "json"}
	if t.Has("command") {
		t.Require("command")
	}
	if given := t.Command("command"); given != nil {
		command = given
	}
	return &foremanFacts{foreman: f, command: command, ownCommand: t.Has("command")}
}

func (f *foremanFacts) Send(ctx context.Context, messages []Message) error {
	if len(messages) > 0 {
		f.nodeName = messages[0].Statement.Node.Name
	}
	if f.host+f.nodeName == "" {
		return nil // Sweep tells of it
	}
	name, err := f.hostName()
	if err != nil {
		return err
	}
	var host foremanHost
	if f.user != "" {
		if host, err = f.findHost(ctx, name); err != nil {
			return err
		}
	}
	facts, err := f.gather(ctx)
	if err != nil {
		return err
	}
	// A trusted host's certificate opens no route but the upload.
	if f.user == "" && !strings.EqualFold(name, facts.fqdn) {
		return fmt.Errorf("without a login readyd cannot ask whether Foreman knows %s, so host must be the fact networking.fqdn; set host, or add user and password", name)
	}
	certname := cmp.Or(host.Certname, name)
	// A configuration that was copied from another node would replace that node's facts.
	if !f.isThisMachine(name, facts) && !f.isThisMachine(certname, facts) {
		return fmt.Errorf("%s is neither the fact networking.fqdn nor the node's name, so nothing was uploaded; correct host, or set agent.name to it", name)
	}
	facts.all["_type"], facts.all[factName] = "puppet", newFact(messages)
	// Puppet's agent adds these to its own uploads, and "facts show" does not.
	facts.fill("clientcert", certname)
	facts.fill("clientversion", facts.all["puppetversion"])

	reply, err := f.request(ctx, http.MethodPost, map[string]any{"name": name, "certname": certname, "facts": facts.all}, "hosts", "facts")
	switch {
	case err != nil:
		return err
	case reply.Status == http.StatusForbidden:
		// This route answers a bad login so too, and each counts towards a block.
		return pause{f.refusal("upload the facts", reply), time.Minute}
	}
	return f.written("upload the facts", reply)
}

func (f *foremanFacts) isThisMachine(name string, facts factSet) bool {
	short, _, _ := strings.Cut(facts.fqdn, ".")
	return strings.EqualFold(name, facts.fqdn) || strings.EqualFold(name, short) || strings.EqualFold(name, f.nodeName)
}

// Sweep has nothing to do, since each upload replaces the whole fact, provided
// that there is a host to upload to.
func (f *foremanFacts) Sweep(context.Context, func(string) bool) ([]string, error) {
	_, err := f.hostName()
	return nil, err
}

func (f *foremanFacts) gather(ctx context.Context) (factSet, error) {
	result := script.Run(ctx, script.Command{Args: f.command, Env: []string{puppetPath}, MaxOutput: maxFacts})
	switch {
	case result.Cause != "":
		return factSet{}, errors.New("cannot gather the facts: " + result.Cause)
	case result.Truncated:
		return factSet{}, fmt.Errorf("the facts are over the limit of %d MiB, so none were uploaded", maxFacts>>20)
	}
	facts, err := parseFacts(result.Stdout)
	// Any user but root has its own folder of custom facts, and cannot read the hardware's.
	if facts.unprivileged && !f.ownCommand {
		return factSet{}, errors.New("Puppet did not run as root, so nothing was uploaded, since a partial set would delete the host's other facts; run the agent as root, or set command")
	}
	return facts, err
}

// factSet is a complete set of facts. Those that were read stay raw JSON, so
// that no large number is rounded.
type factSet struct {
	all          map[string]any
	fqdn         string
	unprivileged bool
}

func parseFacts(data []byte) (factSet, error) {
	var raw map[string]json.RawMessage
	if json.Unmarshal(data, &raw) != nil {
		return factSet{}, errors.New("the facts command did not print one JSON object, so nothing was uploaded")
	}
	if factAt[string](raw, "os", "name") == "" || factAt[string](raw, "os", "release", "full") == "" {
		return factSet{}, errors.New("the facts lack os.name or os.release.full; nothing was uploaded, since a partial set would delete the host's other facts")
	}
	set := factSet{all: make(map[string]any, len(raw)), fqdn: factAt[string](raw, "networking", "fqdn")}
	set.unprivileged = string(factAt[json.RawMessage](raw, "identity", "privileged")) == "false"
	for name, value := range raw {
		set.all[name] = value
	}
	return set, nil
}

// factAt returns the value at a path, or the zero value. Unlike a struct, it matches
// names in their exact case, as Foreman does.
func factAt[T any](facts map[string]json.RawMessage, path ...string) (value T) {
	if len(path) == 1 {
		_ = json.Unmarshal(facts[path[0]], &value)
		return value
	}
	var inner map[string]json.RawMessage
	_ = json.Unmarshal(facts[path[0]], &inner)
	return factAt[T](inner, path[1:]...)
}

func (s factSet) fill(name string, value any) {
	if s.all[name] == nil && value != nil {
		s.all[name] = value
	}
}
