package nodes

import (
	"cmp"
	"fmt"
	"os"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/readiness"
)

// Peers is the part of a configuration table that names other nodes and says
// how to reach and trust them. Its files are read at each use, so that a new
// node, key or CRL needs no reload.
type Peers struct {
	inline     []string
	file       string
	trust      []string
	insecure   bool
	matchNames bool
	tls        *config.TLS
	token      config.Secret
}

// FromTable reads the keys listKey or fileKey, trust or insecure, match_names, tls and token.
// The table records any mistake.
func FromTable(t *config.Table, listKey, fileKey string) *Peers {
	p := &Peers{
		inline: t.Strings(listKey), file: t.Path(fileKey),
		trust: t.Paths("trust"), insecure: t.Bool("insecure", false),
		tls: t.TLS("tls"), token: t.Secret("token"), matchNames: t.Bool("match_names", true),
	}
	// The token and the TLS files are read later. Here it matters only whether there are any.
	client := &readiness.Client{}
	if t.Has("token") && p.tls == nil {
		client.Token = "unread"
	}
	var list List
	for i, address := range p.inline {
		if err := cmp.Or(list.Add(address, fmt.Sprintf("entry %d", i+1)), client.CheckNode(address)); err != nil {
			t.Errorf(listKey, "%s: %v", listKey, err)
		}
	}
	switch {
	case t.Has(listKey) && t.Has(fileKey):
		t.Errorf(fileKey, "%s and %s are both set; keep one", listKey, fileKey)
	case len(p.inline) == 0 && p.file == "":
		t.Errorf(listKey, "no other node is named; set %s or %s", listKey, fileKey)
	}
	switch {
	case len(p.trust) > 0 && p.insecure:
		t.Errorf("insecure", "trust and insecure are both set; keep one")
	case p.insecure && p.matchNames && t.Has("match_names"):
		t.Errorf("match_names", "match_names needs keys or a CA to vouch for the names; set trust in place of insecure")
	case len(p.trust) == 0 && !p.insecure:
		t.Errorf("trust", "trust is missing; name the other nodes' keys or their CA, or set insecure = true")
	}
	return p
}

// Listed returns how many addresses the table itself lists: 0 if a file has them.
func (p *Peers) Listed() int { return len(p.inline) }

// List returns the addresses. The caller must not change them.
func (p *Peers) List() ([]string, error) {
	if p.file == "" {
		return p.inline, nil
	}
	if err := mustNotBlock(p.file); err != nil {
		return nil, err
	}
	var list List
	if err := list.AddFile(p.file); err != nil {
		return nil, err
	}
	return list.Addresses, nil
}

// Client returns a client that reaches the peers and trusts them as configured.
func (p *Peers) Client() (*readiness.Client, error) {
	c := &readiness.Client{Verifier: readiness.InsecureVerifier(), IgnoreNames: !p.matchNames, Dial: netclient.DialContext}
	err := mustNotBlock(p.trust...)
	if err == nil && !p.insecure {
		c.Verifier, err = readiness.NewVerifier(p.trust...)
	}
	if err == nil && p.tls != nil {
		c.TLS, err = p.tls.Client("")
	}
	if err == nil {
		c.Token, err = p.token.Value()
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// mustNotBlock refuses pipes and devices, which suit a command line but would hang the agent.
func mustNotBlock(paths ...string) error {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
			return fmt.Errorf("%s is not a regular file", path)
		}
	}
	return nil
}
