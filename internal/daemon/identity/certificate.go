package identity

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/readyd/readyd/internal/base/text"
)

// fromCertificate signs with a key that a CA vouches for. Whether the
// certificate is still valid is for readers to judge, by their own clocks.
func fromCertificate(o Options) (*Identity, error) {
	if o.Key == "" || o.Certificate == "" {
		return nil, errors.New("agent.key and agent.certificate go together: set both or neither")
	}
	chain, err := readPEM("agent.certificate", o.Certificate)
	if err != nil {
		return nil, err
	}
	key, err := readPEM("agent.key", o.Key)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("cannot sign with the key %s and the certificate %s: %w", o.Key, o.Certificate, err)
	}
	name := certificateName(pair.Leaf)
	if name == "" {
		return nil, fmt.Errorf("the certificate %s has neither a common name nor a DNS name", o.Certificate)
	}
	if o.Name != "" && o.Name != name {
		return nil, fmt.Errorf("agent.name is %q, but the certificate %s is for %q: remove agent.name", o.Name, o.Certificate, name)
	}
	// X509KeyPair returns RSA, ECDSA and Ed25519 keys only, and all are signers.
	i, err := newIdentity(pair.PrivateKey.(crypto.Signer), name, pair.Certificate)
	if err != nil {
		return nil, fmt.Errorf("cannot sign with %s: %w", o.Key, err)
	}
	return i, nil
}

func readPEM(setting, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: %s is not a regular file", setting, path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	return []byte(text.Decode(data)), nil
}

func certificateName(c *x509.Certificate) string {
	if c.Subject.CommonName == "" && len(c.DNSNames) > 0 {
		return c.DNSNames[0]
	}
	return c.Subject.CommonName
}
