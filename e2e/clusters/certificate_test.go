//go:build e2e

package clusters

import (
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
)

// certificate is self-signed, and serves as authority, server and client at once.
type certificate struct{ cert, key string }

func newCertificate(t *testing.T, nodes ...*lab.Node) certificate {
	t.Helper()
	var noIssuer *standin.Certificate
	c := noIssuer.Issue(t, "readyd tests", func(c *x509.Certificate) {
		c.IsCA, c.KeyUsage, c.DNSNames = true, 0, nil
		for _, n := range nodes {
			c.IPAddresses = append(c.IPAddresses, net.ParseIP(n.IP))
		}
	})
	// The servers run as other users, who may not read the originals.
	share := func(path string) string {
		pem, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return lab.WriteFile(t, filepath.Join(lab.Dir(t), "shared.pem"), string(pem))
	}
	return certificate{share(c.File), share(c.KeyFile)}
}

// trusted is a tls table that trusts c, and shows the client's certificate.
func (c certificate) trusted(client certificate) string {
	return fmt.Sprintf("{ ca = %q, cert = %q, key = %q }", c.cert, client.cert, client.key)
}
