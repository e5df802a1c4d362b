//go:build e2e

package clusters

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

// certificate is self-signed, and serves as authority, server and client at once.
type certificate struct{ cert, key string }

func newCertificate(t *testing.T, nodes ...*lab.Node) certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"readyd tests"}}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	for _, n := range nodes {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(n.IP))
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	dir := lab.Dir(t)
	save := func(name, kind string, der []byte) string {
		return lab.WriteFile(t, filepath.Join(dir, name), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return certificate{save("cert.pem", "CERTIFICATE", certDER), save("key.pem", "PRIVATE KEY", keyDER)}
}

// trusted is a tls table that trusts c, and shows the client's certificate.
func (c certificate) trusted(client certificate) string {
	return fmt.Sprintf("{ ca = %q, cert = %q, key = %q }", c.cert, client.cert, client.key)
}
