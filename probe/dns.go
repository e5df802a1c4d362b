package probe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/dnsquery"
	"github.com/readyd/readyd/internal/remote/netclient"
)

// dnsProbe passes when a name resolves, and an answer is as expected.
type dnsProbe struct {
	name    string
	records []string // any of which will do
	server  string   // HOST:PORT, or "" for the machine's own
	expect  *Pattern
	// plain means that expect is a name, perhaps with numbers, and no regexp.
	plain bool
}

func dnsHelp() config.Help {
	return config.Help{
		About: "A name has a record, and one answer is as expected.",
		Example: `server = "127.0.0.1"
name = "db.example.com"
expect = "10.0.0.12"`,
		Keys: map[string]string{
			"name":   "The name to ask for; for `PTR`, an IP address will do.",
			"record": "The type of record.",
			"server": "The server to ask, as `HOST` or `HOST:PORT`.",
			"expect": "A regexp for an answer as `dig +short` prints it; an IP address or a plain name must match whole.",
		},
		Defaults: map[string]string{
			"record": "`A` or `AAAA`",
			"server": "as programs look names up",
		},
	}
}

func newDNS(k *Keys) Checker {
	k.Require("name")
	k.RetrySlowly() // the server is usually shared by the whole fleet
	p := &dnsProbe{name: netclient.ASCIIName(strings.TrimSpace(k.String("name", ""))), records: []string{"a", "aaaa"}, expect: k.Pattern("expect")}
	record := k.Choice("record", "", dnsquery.Records()...)
	if ip, err := netip.ParseAddr(p.name); err == nil && record == "ptr" {
		p.name = dnsquery.Reverse(ip)
	} else if err == nil {
		k.Errorf("name", `name is an IP address, which needs no look-up; for its name, add record = "PTR"`)
	} else if err := dnsquery.CheckName(p.name); err != nil && k.String("name", "") != "" {
		k.Errorf("name", "%v", err)
	}
	if record != "" {
		p.records = []string{record}
	}
	if p.expect != nil && !slices.Contains([]string{"", "a", "aaaa", "txt"}, record) {
		p.plain = regexp.MustCompile(`^[\w. -]*\w[\w. -]*$`).MatchString(withDeployment(p.expect.source, "id"))
		if !p.plain {
			p.expect.source = "(?i)" + p.expect.source
			_ = p.expect.compile(p.expect.deployment) // a mistake has been reported
		}
	}
	if address := strings.TrimSpace(k.String("server", "")); k.Has("server") {
		server, err := netclient.ParseAddress(strings.TrimPrefix(address, "udp:"), "53")
		if err != nil || server.Network != "tcp" {
			k.Errorf("server", `server must be HOST or HOST:PORT, as in "127.0.0.1:53"`)
		}
		p.server = server.Address
		k.Declare(Traits{Address: p.server})
	}
	return p
}

func (p *dnsProbe) Check(ctx context.Context, _ Input) Result {
	if p.server == "" && (p.records[0] == "a" || p.records[0] == "aaaa") {
		return p.checkAsProgramsDo(ctx)
	}
	servers, err := []string{p.server}, error(nil)
	if p.server == "" {
		if servers, err = dnsquery.Servers(); err != nil {
			return Unknown("%v", err)
		}
	}
	var r Result
	for i, server := range servers {
		deadline, _ := ctx.Deadline()
		turn, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(servers)-i))
		var settled bool
		r, settled = p.checkServer(turn, server)
		cancel()
		if settled {
			break
		}
	}
	return r
}

// checkAsProgramsDo heeds /etc/hosts and the search domains.
func (p *dnsProbe) checkAsProgramsDo(ctx context.Context) Result {
	network := "ip"
	if len(p.records) == 1 {
		network = map[string]string{"a": "ip4", "aaaa": "ip6"}[p.records[0]]
	}
	ips, err := new(net.Resolver).LookupNetIP(ctx, network, p.name)
	failed, _ := errors.AsType[*net.DNSError](err)
	_, otherFamily := errors.AsType[*net.AddrError](err)
	switch {
	case failed != nil && netclient.IsLocalhost(p.name): // as for every other type
		return p.judge(map[string][]string{"ip": {"127.0.0.1", "::1"}, "ip4": {"127.0.0.1"}, "ip6": {"::1"}}[network])
	case otherFamily, failed != nil && failed.IsNotFound:
		return No("%s does not resolve", p.name)
	case netclient.Starved(err):
		return Blind("%s: readyd is out of descriptors", p.name)
	case err != nil:
		r := Fail("%s could not be looked up: no name server gave an answer", p.name)
		r.Output = err.Error()
		return r
	}
	var answers []string
	for _, ip := range ips {
		answers = append(answers, ip.Unmap().String())
	}
	return p.judge(answers)
}

// checkServer also reports whether the server gave an answer, so that no other need be asked.
func (p *dnsProbe) checkServer(ctx context.Context, server string) (r Result, settled bool) {
	dial := func(ctx context.Context, network string) (net.Conn, error) {
		return netclient.DialContext(ctx, network, server)
	}
	var answers []string
	for _, record := range p.records {
		more, err := dnsquery.Ask(ctx, dial, p.name, record)
		refusal, refused := errors.AsType[dnsquery.Refusal](err)
		answers = append(answers, more...)
		switch {
		case slices.ContainsFunc(more, p.matches):
			return Pass(), true
		case err == nil, errors.Is(err, dnsquery.ErrNoRecord):
		case errors.Is(err, dnsquery.ErrNoName) && answers == nil:
			return No("%s: there is no name %s (NXDOMAIN)", server, p.name), true
		case answers != nil:
			r = p.judge(answers)
			r.clearNo = false // the other family might have matched
			return r, true
		case refused:
			return Fail("%s: %s: %v", server, p.name, refusal), false
		default:
			r = networkFailure(ctx, server, err)
			r.clearNo = false // a dead server does not show that the name is gone
			return r, false
		}
	}
	if answers == nil {
		return No("%s: %s has no %s record", server, p.name, strings.ToUpper(strings.Join(p.records, " or "))), true
	}
	return p.judge(answers), true
}

func (p *dnsProbe) judge(answers []string) Result {
	if slices.ContainsFunc(answers, p.matches) {
		return Pass()
	}
	r := No("no answer for %s matches %s", p.name, p.expect)
	r.Output = strings.Join(answers, "\n")
	return r
}

func (p *dnsProbe) matches(answer string) bool {
	if p.expect == nil {
		return true
	}
	if p.plain {
		return strings.Contains(wholeNames(answer), wholeNames(p.expect.literal()))
	}
	want, notAddress := netip.ParseAddr(p.expect.literal())
	if got, err := netip.ParseAddr(answer); notAddress == nil && err == nil {
		return got == want // whoever expects 10.0.0.1 does not mean 10.0.0.12
	}
	return p.expect.Match([]byte(answer)) || p.records[0] != "txt" && p.expect.Match([]byte(strings.TrimSuffix(answer, ".")))
}

// wholeNames puts a space on each side of each field, in lower case and without its last dot.
func wholeNames(s string) string {
	return strings.ReplaceAll(" "+strings.Join(strings.Fields(strings.ToLower(s)), " ")+" ", ". ", " ")
}
