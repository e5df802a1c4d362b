package netclient

import (
	"crypto/tls"
	"crypto/x509"
)

// AlsoAccept makes c accept a certificate for another name besides its ServerName.
func AlsoAccept(c *tls.Config, name string) {
	if c.InsecureSkipVerify {
		return
	}
	further := c.VerifyConnection
	c.InsecureSkipVerify = true // crypto/tls knows one name only, so its check is made below
	c.VerifyConnection = func(state tls.ConnectionState) (err error) {
		leaf := state.PeerCertificates[0]
		options := x509.VerifyOptions{DNSName: c.ServerName, Roots: c.RootCAs, Intermediates: x509.NewCertPool()}
		if leaf.VerifyHostname(name) == nil {
			options.DNSName = name
		}
		for _, issuer := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(issuer)
		}
		if state.VerifiedChains, err = leaf.Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		if further != nil {
			return further(state)
		}
		return nil
	}
}
