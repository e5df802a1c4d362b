package dnsquery

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// Records lists the types of record that can be asked for.
func Records() []string {
	return []string{"a", "aaaa", "cname", "mx", "ns", "ptr", "soa", "srv", "txt"}
}

func typeOf(record string) dnsmessage.Type {
	return []dnsmessage.Type{
		dnsmessage.TypeA, dnsmessage.TypeAAAA, dnsmessage.TypeCNAME, dnsmessage.TypeMX, dnsmessage.TypeNS,
		dnsmessage.TypePTR, dnsmessage.TypeSOA, dnsmessage.TypeSRV, dnsmessage.TypeTXT,
	}[slices.Index(Records(), record)]
}

// CheckName accepts a name that can be sent as it is.
func CheckName(name string) error {
	name = strings.TrimSuffix(name, ".")
	odd := strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`/:@,;\"'`, r) })
	if odd || len(name) > 253 || slices.ContainsFunc(strings.Split(name, "."), func(l string) bool { return l == "" || len(l) > 63 }) {
		return errors.New(`name must be a DNS name in ASCII, as in "db.example.com"`)
	}
	return nil
}

// Reverse returns the name under which an address has its PTR record.
func Reverse(ip netip.Addr) string {
	name := "ip6.arpa."
	ip = ip.Unmap()
	if ip.Is4() {
		name = "in-addr.arpa."
	}
	for _, b := range ip.AsSlice() {
		if ip.Is4() {
			name = fmt.Sprintf("%d.%s", b, name)
		} else {
			name = fmt.Sprintf("%x.%x.%s", b&15, b>>4, name)
		}
	}
	return name
}

// answersTo returns the records of q's type that belong to its name, or to what that is an alias of.
func answersTo(q dnsmessage.Question, records []dnsmessage.Resource) (answers []string) {
	names := []string{plain(q.Name)}
	for i := 0; i < len(names); i++ {
		for _, r := range records {
			alias, isAlias := r.Body.(*dnsmessage.CNAMEResource)
			switch {
			case plain(r.Header.Name) != names[i]:
			case r.Header.Type == q.Type:
				answers = append(answers, format(r.Body))
			case isAlias && !slices.Contains(names, plain(alias.CNAME)):
				names = append(names, plain(alias.CNAME))
			}
		}
	}
	return answers
}

func plain(name dnsmessage.Name) string { return strings.ToLower(name.String()) }

// format words a record as dig +short does, but for the quotes around text.
func format(body dnsmessage.ResourceBody) string {
	switch r := body.(type) {
	case *dnsmessage.AResource:
		return netip.AddrFrom4(r.A).String()
	case *dnsmessage.AAAAResource:
		return netip.AddrFrom16(r.AAAA).String()
	case *dnsmessage.CNAMEResource:
		return plain(r.CNAME)
	case *dnsmessage.MXResource:
		return fmt.Sprint(r.Pref, " ", plain(r.MX))
	case *dnsmessage.NSResource:
		return plain(r.NS)
	case *dnsmessage.PTRResource:
		return plain(r.PTR)
	case *dnsmessage.SOAResource:
		return fmt.Sprint(plain(r.NS), " ", plain(r.MBox), " ", r.Serial, r.Refresh, r.Retry, r.Expire, r.MinTTL)
	case *dnsmessage.SRVResource:
		return fmt.Sprint(r.Priority, r.Weight, r.Port, " ", plain(r.Target))
	case *dnsmessage.TXTResource:
		return strings.Join(r.TXT, "")
	}
	return ""
}
