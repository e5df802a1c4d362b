package readiness_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

func TestOneNodeCannotAnswerForAnother(t *testing.T) {
	ca := standin.NewCA(t, "site")
	web1 := standin.NewNode(ca.Issue(t, "Web1.example.com", func(c *x509.Certificate) {
		c.DNSNames = []string{"shop.example.com", "*.example.com"}
		c.IPAddresses = []net.IP{net.ParseIP("192.0.2.1"), net.ParseIP("2001:db8::1")}
	}).Identity(t))
	web1.Set("web", "1", readiness.Ready)
	server := httptest.NewServer(web1)
	defer server.Close()
	// Every name leads to web1.
	client := readiness.Client{Verifier: trusting(t, ca.File), Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}}
	for _, c := range []struct{ node, refusal string }{
		{"web1.example.com", ""},
		{"http://WEB1.example.com.:80/", ""},
		{"shop.example.com:9", ""},
		{"192.0.2.1", ""},
		{"[2001:db8:0::1]:7323", ""},
		{"web1.example.com=web1", ""},
		{"web1.example.com=http://gateway", ""},
		{"web1", "list it as Web1.example.com=web1"},
		{"web2", "not web2"},
		{"web2.example.com", "not web2.example.com"},
		{"web2.example.com=web1.example.com", "not web2.example.com"},
		{"web1.example.com.example.org", "not web1"},
		{"192.0.2.2", "not 192.0.2.2"},
	} {
		client.IgnoreNames = true
		expect(t, client.Ask(t.Context(), c.node, "web").Err, nil, "")
		client.IgnoreNames = false
		var want error
		if c.refusal != "" {
			want = readiness.ErrNotTrusted
		}
		a := client.Ask(t.Context(), c.node, "web")
		expect(t, a.Err, want, c.refusal)
		if (a.Statement == nil) != (want != nil) {
			t.Errorf("%s: the statement is %v", c.node, a.Statement)
		}
		_, err := client.Survey(t.Context(), readiness.Goal{Nodes: []string{c.node}})
		expect(t, err, want, c.refusal)
	}

	// Whoever has a trusted key can put any name in a certificate of their own.
	keys := t.TempDir()
	saveAs(t, keys, "web3.jwk", web1.Identity.JWK())
	client.Verifier = trusting(t, keys)
	expect(t, client.Ask(t.Context(), "web1.example.com", "web").Err, readiness.ErrNotTrusted, "trusted for web3")
}

func TestAKeyAnswersOnlyForItsOwnName(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		f.nodes[0].Set("web", "v1", readiness.Ready)
		f.serve("n2", f.nodes[0]) // a stale DNS record
		one, two, dir := f.nodes[0].Identity.JWK(), f.nodes[1].Identity.JWK(), t.TempDir()
		alone := t.TempDir()
		saveAs(t, alone, "N1.jwk", one)
		for name, c := range map[string]struct {
			trust  []string
			n1, n2 bool
		}{
			"a folder with one key": {[]string{alone}, true, false},
			"two files":             {[]string{saveAs(t, dir, "n1.jwk", one), saveAs(t, dir, "n2.jwk", two)}, true, false},
			"keys by minion":        {[]string{saveAs(t, dir, "salt.json", fmt.Appendf(nil, `{"n1": %s, "n2": %s}`, one, two))}, true, false},
			"keys with no names":    {[]string{saveAs(t, dir, "all.jwks", slices.Concat(one, two))}, false, false},
			"just the one key":      {[]string{saveAs(t, dir, "node.jwk", one)}, true, true},
		} {
			f.client.Verifier = trusting(t, c.trust...)
			for node, trusted := range map[string]bool{"n1": c.n1, "n2": c.n2, "n1=n2": c.n1} {
				err := f.client.Ask(t.Context(), node, "web").Err
				if trusted && err != nil || !trusted && !errors.Is(err, readiness.ErrNotTrusted) {
					t.Errorf("%s, asked at %s: %v", name, node, err)
				}
			}
		}
	})
}

func TestATokenLeavesTheMachineInClearOnlyByName(t *testing.T) {
	plain, secure := readiness.Client{Token: "sesame"}, readiness.Client{Token: "sesame", TLS: &tls.Config{}}
	for node, allowed := range map[string]bool{
		"db1": false, "192.0.2.1:7323": false, "localhost=db1": false, "localhost.example.com": false,
		"http://db1:7323": true, "https://db1": true, "127.0.0.2": true, "::1": true, "db1=localhost:9": true, "unix:/run/a.sock": true,
	} {
		if err := plain.CheckNode(node); (err == nil) != allowed {
			t.Errorf("%s: %v", node, err)
		}
		if err := secure.CheckNode(node); err != nil {
			t.Errorf("%s, with TLS: %v", node, err)
		}
	}
	plain.Dial = func(context.Context, string, string) (net.Conn, error) {
		t.Error("it connected")
		return nil, net.ErrClosed
	}
	expect(t, plain.Ask(t.Context(), "db1", "web").Err, readiness.ErrNoAnswer, "http://db1:7323")
}
