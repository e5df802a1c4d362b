package standin

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/daemon/identity"
)

// Certificate is an X.509 certificate with a P-256 key, both saved as PEM.
type Certificate struct {
	// File holds the certificate, then those of its issuers but the root.
	File, KeyFile string

	parsed *x509.Certificate
	key    crypto.Signer
	chain  []byte
}

// NewCA returns a root CA.
func NewCA(t testing.TB, name string) *Certificate {
	return (*Certificate)(nil).Issue(t, name, AsCA)
}

// AsCA is an edit for Issue that makes an intermediate CA.
func AsCA(c *x509.Certificate) {
	c.IsCA, c.KeyUsage, c.DNSNames = true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign, nil
}

// Issue returns a host certificate that is valid for a day either side of now.
func (c *Certificate) Issue(t testing.TB, name string, edits ...func(*x509.Certificate)) *Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
	for _, edit := range edits {
		edit(template)
	}
	issuer := c
	if c == nil {
		issuer = &Certificate{parsed: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.parsed, key.Public(), issuer.key)
	must(t, err)
	issued := &Certificate{key: key}
	issued.parsed, err = x509.ParseCertificate(der)
	must(t, err)
	chain := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), issuer.chain...)
	if c != nil {
		issued.chain = chain
	}
	der, err = x509.MarshalECPrivateKey(key)
	must(t, err)
	issued.File, issued.KeyFile = Save(t, chain), Save(t, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
	return issued
}

// CRL saves a list that revokes certificates and runs out at next, and returns its path.
func (c *Certificate) CRL(t testing.TB, next time.Time, revoked ...*Certificate) string {
	t.Helper()
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: next.Add(-48 * time.Hour), NextUpdate: next}
	for _, r := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: r.parsed.SerialNumber, RevocationTime: list.ThisUpdate})
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, c.parsed, c.key)
	must(t, err)
	return Save(t, pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der}))
}

// Identity returns an identity that signs with the certificate.
func (c *Certificate) Identity(t testing.TB) *identity.Identity {
	t.Helper()
	i, err := identity.Open("", identity.Options{Key: c.KeyFile, Certificate: c.File})
	must(t, err)
	return i
}

// Save writes data to a file that lasts as long as the test, and returns its path.
func Save(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
