package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/files"
)

// certificateFault is a breach of valid_for or same_as.
type certificateFault string

func (f certificateFault) Error() string { return string(f) }

// Publishable tells whoever words network errors that this one quotes nothing of the peer's.
func (certificateFault) Publishable() {}

// certificateCheck returns the VerifyConnection that enforces valid_for and same_as.
func (s *TLS) certificateCheck() (func(tls.ConnectionState) error, error) {
	var wanted *x509.Certificate
	if s.sameAs != "" {
		var err error
		if wanted, err = readLeaf(s.sameAs); err != nil {
			return nil, err
		}
	}
	return func(state tls.ConnectionState) error {
		served := state.PeerCertificates[0]
		if wanted != nil && !served.Equal(wanted) {
			return certificateFault(fmt.Sprintf("the served certificate (until %s) is not the one in %s (until %s); the server may need a reload",
				served.NotAfter.UTC().Format(time.RFC3339), s.sameAs, wanted.NotAfter.UTC().Format(time.RFC3339)))
		}
		weakest := firstToExpire(state)
		if s.validFor == 0 || time.Until(weakest.NotAfter) >= s.validFor {
			return nil
		}
		which, verb := "the certificate", "expires"
		if !weakest.Equal(served) {
			which = "a CA's certificate in the chain"
		}
		if time.Now().After(weakest.NotAfter) {
			verb = "expired"
		}
		return certificateFault(fmt.Sprintf("%s %s on %s, and must last another %s", which, verb, weakest.NotAfter.UTC().Format(time.RFC3339), text.Duration(s.validFor)))
	}, nil
}

// firstToExpire looks in the trusted chain that lasts longest, as a client would.
// Under insecure there is only the chain that was served.
func firstToExpire(state tls.ConnectionState) *x509.Certificate {
	byEnd := func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
	if len(state.VerifiedChains) == 0 {
		return slices.MinFunc(state.PeerCertificates, byEnd)
	}
	var weakest []*x509.Certificate
	for _, chain := range state.VerifiedChains {
		weakest = append(weakest, slices.MinFunc(chain, byEnd))
	}
	return slices.MaxFunc(weakest, byEnd)
}

// readLeaf returns the server's own certificate from a file that may also hold
// its key and its chain, in any order.
func readLeaf(path string) (*x509.Certificate, error) {
	data, err := files.Read(path, maxFileSize)
	if errors.Is(err, files.ErrNotRegular) {
		return nil, fmt.Errorf("the TLS file %s is not a regular file", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the TLS file %s: %w", path, text.WithoutPath(err))
	}
	all, _ := x509.ParseCertificates(data) // DER
	for block, rest := pem.Decode([]byte(text.Decode(data))); block != nil; block, rest = pem.Decode(rest) {
		if c, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, c)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("the file %s, named in same_as, holds no certificate", path)
	}
	return all[max(0, slices.IndexFunc(all, func(c *x509.Certificate) bool { return !c.IsCA }))], nil
}

// checkOnlyTheCA makes c accept a certificate that its CAs signed, for any name or none.
func checkOnlyTheCA(c *tls.Config) {
	further := c.VerifyConnection
	c.InsecureSkipVerify = true // crypto/tls always checks the name, so its check is made below
	c.VerifyConnection = func(state tls.ConnectionState) (err error) {
		options := x509.VerifyOptions{Roots: c.RootCAs, Intermediates: x509.NewCertPool()}
		for _, issuer := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(issuer)
		}
		state.VerifiedChains, err = state.PeerCertificates[0].Verify(options)
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		if further != nil {
			return further(state)
		}
		return nil
	}
}
