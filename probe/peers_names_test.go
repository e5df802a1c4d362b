package probe

import (
	"crypto/x509"
	"net"
	"testing"

	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

func TestPeersMatchNames(t *testing.T) {
	ca := standin.NewCA(t, "site")
	peer := func(named bool) []string {
		listener := listenLocally(t)
		n := standin.NewNode(ca.Issue(t, "db1.example.com", func(c *x509.Certificate) {
			if named {
				c.IPAddresses = []net.IP{listener.Addr().(*net.TCPAddr).IP}
			}
		}).Identity(t))
		n.Set("db", "1", readiness.Ready)
		return []string{`type = "peers"`, `role = "db"`, keyIs("nodes", serveHTTPOn(t, listener, n.ServeHTTP)), keyIs("trust", ca.File)}
	}
	named, other := peer(true), peer(false)
	newSubject(t, named...).passes(t)
	newSubject(t, other...).gives(t, readiness.Unknown, `names "db1.example.com", not 127.`)
	newSubject(t, append(other, "match_names = false")...).passes(t)
}
