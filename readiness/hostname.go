package readiness

import (
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"
)

// CheckName returns nil if a trusted CA vouches that a verified statement comes from
// the host in node, an address that [ParseNode] accepts. Its error is an [ErrNotTrusted].
//
// The host must be the certificate's common name, or one of its DNS names or IP
// addresses. A wildcard names no host, since it would let one node answer for another.
func (s *Statement) CheckName(node string) error {
	host, err := hostOf(node)
	switch {
	case err != nil:
		return distrust("%v", err)
	case s.certName == "":
		return distrust("no certificate of a trusted CA says that this is %s", host)
	case slices.Contains(s.certHosts, host):
		return nil
	case s.hasShortName(host):
		return distrust("the certificate names %.255q, not %s; ask the node by its full name", s.certName, host)
	}
	return distrust("the certificate names %.255q, not %s", s.certName, host)
}

// nameWarning is for a reader that does not match names. It lets a short name pass.
func (s *Statement) nameWarning(node string) string {
	host, err := hostOf(node)
	if err != nil || s.certName == "" || slices.Contains(s.certHosts, host) || s.hasShortName(host) {
		return ""
	}
	return "the answer is signed by " + s.certName + ", whose certificate does not name " + host
}

func (s *Statement) hasShortName(host string) bool {
	return slices.ContainsFunc(s.certHosts, func(name string) bool { return strings.HasPrefix(name, host+".") })
}

func hostOf(node string) (string, error) {
	u, err := ParseNode(node)
	if err != nil {
		return "", err
	}
	return canonicalHost(u.Hostname()), nil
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
