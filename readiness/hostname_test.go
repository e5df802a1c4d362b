package readiness_test

import (
	"context"
	"crypto/x509"
	"net"
	"net/http/httptest"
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
	for _, c := range []struct {
		node, refusal string
		warns         bool
	}{
		{"web1.example.com", "", false},
		{"http://WEB1.example.com.:80/", "", false},
		{"shop.example.com:9", "", false},
		{"192.0.2.1", "", false},
		{"[2001:db8:0::1]:7323", "", false},
		{"web1", "by its full name", false},
		{"web2", "not web2", true},
		{"web2.example.com", "not web2.example.com", true},
		{"web1.example.com.example.org", "not web1", true},
		{"192.0.2.2", "not 192.0.2.2", true},
	} {
		client.MatchNames = false
		if a := client.Ask(t.Context(), c.node, "web"); a.Err != nil || (a.Warning != "") != c.warns {
			t.Errorf("%s: got %v, and the warning %q", c.node, a.Err, a.Warning)
		}
		client.MatchNames = true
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
	client.Verifier = trusting(t, standin.Save(t, web1.Identity.JWK()))
	expect(t, client.Ask(t.Context(), "web1.example.com", "web").Err, readiness.ErrNotTrusted, "no certificate of a trusted CA")
}
