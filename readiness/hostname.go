package readiness

import (
	"cmp"
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"
)

// CheckName returns nil if a verified statement may speak for node, an address that
// [ParseNode] accepts. Its error is an [ErrNotTrusted].
//
// The node's name must be one that a trusted CA's certificate has, or the one under
// which its key is trusted: see [NewVerifier]. A wildcard names no host, since it
// would let one node answer for another.
func (s *Statement) CheckName(node string) error {
	u, err := ParseNode(node)
	if err != nil {
		return distrust("%v", err)
	}
	name, address := SplitNode(node)
	name = cmp.Or(name, u.Hostname())
	if s.anyHost || slices.Contains(s.hosts, canonicalHost(name)) {
		return nil
	}
	if s.certName != "" {
		return distrust("the certificate names %.255q, not %s; if that is the same node, list it as %.255s=%s", s.certName, name, s.certName, address)
	}
	if len(s.hosts) == 0 {
		return distrust("its key is trusted under no name; keep it in a file of its own, called %s.jwk", name)
	}
	return distrust("its key is trusted for %[1]s, not for %[2]s; if that is the same node, call the key's file %[2]s.jwk, or list the node as %[1]s=%[3]s",
		s.hosts[0], name, address)
}

func certificateHosts(c *x509.Certificate) []string {
	hosts := append([]string{c.Subject.CommonName}, c.DNSNames...)
	for _, ip := range c.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	for i := range hosts {
		hosts[i] = canonicalHost(hosts[i])
	}
	return hosts
}

func canonicalHost(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().WithZone("").String()
	}
	if !hostCharacters(host) {
		return "" // lowering the case of other letters can give ASCII ones
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
