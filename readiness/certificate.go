package readiness

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"time"
)

const maxChain = 8

var errUnknownCA = errors.New("the certificate was not issued by a trusted CA")

func parseChain(ders [][]byte) ([]*x509.Certificate, error) {
	if len(ders) > maxChain {
		return nil, fmt.Errorf("the chain is over the limit of %d certificates", maxChain)
	}
	var chain []*x509.Certificate
	for _, der := range ders {
		c, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, errors.New("the JWS header holds a damaged certificate")
		}
		chain = append(chain, c)
	}
	if len(chain) > 0 && certificateName(chain[0]) == "" {
		return nil, errors.New("the certificate has no name")
	}
	return chain, nil
}

func certificateName(c *x509.Certificate) string {
	if c.Subject.CommonName == "" && len(c.DNSNames) > 0 {
		return c.DNSNames[0]
	}
	return c.Subject.CommonName
}

// checkChain returns until when a trusted CA vouches for the first certificate.
func (v *Verifier) checkChain(sent []*x509.Certificate, now time.Time) (until time.Time, err error) {
	// Without roots, x509 would fall back on the system's.
	if v.roots == nil {
		return until, errUnknownCA
	}
	leaf, intermediates := sent[0], x509.NewCertPool()
	for _, c := range sent[1:] {
		intermediates.AddCert(c)
	}
	chains, err := leaf.Verify(x509.VerifyOptions{
		Roots: v.roots, Intermediates: intermediates, CurrentTime: now,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	if err != nil {
		return until, explainChain(err, leaf, now)
	}
	if leaf.KeyUsage != 0 && leaf.KeyUsage&x509.KeyUsageDigitalSignature == 0 {
		return time.Time{}, errors.New("the certificate is not meant for signing")
	}
	until = leaf.NotAfter
	// A trusted intermediate ends one chain early; its root's CRL shows in another.
	for _, chain := range chains {
		for i, c := range chain {
			until = earlier(until, c.NotAfter)
			var issuer *x509.Certificate
			if i+1 < len(chain) {
				issuer = chain[i+1]
			}
			next, err := v.checkRevocation(c, issuer, now)
			if err != nil {
				return time.Time{}, fmt.Errorf("%s %w", whose(c, leaf), err)
			}
			until = earlier(until, next)
		}
	}
	return until, nil
}

// checkRevocation returns when the issuer's newest CRL runs out, if it has one.
// The issuer is nil at the end of a chain.
func (v *Verifier) checkRevocation(c, issuer *x509.Certificate, now time.Time) (next time.Time, err error) {
	var newest *x509.RevocationList
	for _, crl := range v.crls {
		otherKey := len(crl.AuthorityKeyId) > 0 && len(c.AuthorityKeyId) > 0 && !bytes.Equal(crl.AuthorityKeyId, c.AuthorityKeyId)
		if otherKey || crl.Issuer.String() != c.Issuer.String() {
			continue
		}
		if issuer != nil && issuer.CheckSignature(crl.SignatureAlgorithm, crl.RawTBSRevocationList, crl.Signature) != nil {
			return next, errors.New("cannot be checked: the CRL in its CA's name was not signed by that CA")
		}
		for _, entry := range crl.RevokedCertificateEntries {
			if entry.SerialNumber.Cmp(c.SerialNumber) == 0 {
				return next, fmt.Errorf("was revoked at %s", stamp(entry.RevocationTime))
			}
		}
		if newest == nil || crl.ThisUpdate.After(newest.ThisUpdate) {
			newest = crl
		}
	}
	if newest == nil {
		return next, nil
	}
	next = newest.NextUpdate
	if !next.IsZero() && now.After(next) {
		return next, fmt.Errorf("cannot be checked: its CA's CRL ran out at %s; fetch a new one", stamp(next))
	}
	return next, nil
}

func explainChain(err error, leaf *x509.Certificate, now time.Time) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return errUnknownCA
	}
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case !ok || invalid.Reason != x509.Expired:
		return errors.New("the certificate's chain is not valid")
	case now.Before(invalid.Cert.NotBefore):
		return fmt.Errorf("%s is not valid until %s", whose(invalid.Cert, leaf), stamp(invalid.Cert.NotBefore))
	}
	return fmt.Errorf("%s expired at %s", whose(invalid.Cert, leaf), stamp(invalid.Cert.NotAfter))
}

func whose(c, leaf *x509.Certificate) string {
	if c == leaf {
		return "the certificate"
	}
	return "the CA's certificate"
}

// earlier takes a zero b for "never".
func earlier(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
