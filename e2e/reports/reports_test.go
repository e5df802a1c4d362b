//go:build e2e

// Package reports tests the reports against real facter, Puppet and etcd.
package reports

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
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// webRole is ready once it is marked.
const webRole = `
[role.web]
settle = 0
[role.web.probe.done]
type = "mark"
`

// deploy makes an agent's role web ready for a deployment.
func deploy(t *testing.T, a *lab.Agent, id string) {
	t.Helper()
	a.Readyd(t, "begin", "web", "--deployment", id).Expect(t, 0)
	a.Readyd(t, "mark", "web", "done").Expect(t, 0)
	a.Await(t, "web", readiness.Ready)
}

// behind waits until `status` tells of a report's trouble.
func behind(t *testing.T, a *lab.Agent, words string) {
	t.Helper()
	eventuallyPrints(t, words, func() string { return a.Readyd(t, "status").String() })
}

func eventuallyPrints(t *testing.T, want string, output func() string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("the output to hold %q", want), func() error {
		if got := output(); !strings.Contains(got, want) {
			return fmt.Errorf("it is:\n%s", got)
		}
		return nil
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// authority is a CA for one test.
type authority struct {
	path string
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func newAuthority(t *testing.T) *authority {
	ca := &authority{}
	ca.path, _ = ca.sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	return ca
}

// issue returns the files of a certificate for both servers and clients.
func (ca *authority) issue(t *testing.T, commonName string, addresses ...string) (cert, key string) {
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"test"}, CommonName: commonName},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, address := range addresses {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}
	return ca.sign(t, template)
}

func (ca *authority) sign(t *testing.T, template *x509.Certificate) (certPath, keyPath string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	if ca.key == nil {
		ca.cert, ca.key = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	must(t, err)
	secret, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	dir := lab.Dir(t)
	return lab.WriteFile(t, filepath.Join(dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		lab.WriteFile(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: secret})))
}
