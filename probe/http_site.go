package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/readiness"
)

func plainName(host string) string {
	return strings.TrimSuffix(strings.ToLower(netclient.ASCIIName(host)), ".")
}

// siteName is the name in the Host header.
func (r *httpRequest) siteName() string { return plainName((&url.URL{Host: r.host}).Hostname()) }

// tlsSettings asks for the site's certificate. One for the URL's own host will do as well.
func (r *httpRequest) tlsSettings(configured *tls.Config) *tls.Config {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if configured != nil {
		c = configured.Clone()
	}
	if r.foreign {
		c.Certificates, c.VerifyConnection = nil, nil
	}
	c.ServerName = cmp.Or(r.serverName, r.siteName(), r.urlHost)
	if r.serverName == "" && c.ServerName != r.urlHost {
		netclient.AlsoAccept(c, r.urlHost)
	}
	return c
}

// redirected returns the request that follows a redirect, or nil and why there is none.
//
// A name of the probe's own site stays on the probe's address, since DNS would
// lead to the load balancer, and so to another node. Headers, login and body may
// be secret, so no other scheme, name or port gets them.
func (r *httpRequest) redirected(ctx context.Context, first *httpRequest, answer *response) (*httpRequest, Result) {
	u, err := url.Parse(answer.header.Get("Location"))
	if err != nil || (u.Scheme != "" || u.Host != "") && (u.Hostname() == "" || !slices.Contains([]string{"", "http", "https"}, u.Scheme)) {
		return nil, Fail("redirected to something that is not an http or https URL")
	}
	next := *r
	next.target = r.resolve(u)
	if u.Host != "" {
		u.Scheme = cmp.Or(u.Scheme, r.scheme)
		if failed := next.moveTo(ctx, first, u); failed.Outcome != readiness.Pass {
			return nil, failed
		}
	}
	if answer.status <= http.StatusSeeOther && r.method != http.MethodHead {
		next.method, next.body = http.MethodGet, ""
	}
	return &next, Pass()
}

// resolve returns the path and query that a Location leads to.
func (r *httpRequest) resolve(u *url.URL) string {
	path, query := writtenPath(u), writtenQuery(u)
	current, _, _ := strings.Cut(r.target, "?")
	switch {
	case u.Host != "" || strings.HasPrefix(path, "/"):
	case path != "":
		path = current[:strings.LastIndex(current, "/")+1] + path
	case query != "":
		path = current
	default:
		return r.target
	}
	return requestTarget(path, query)
}

// moveTo points the request at the scheme, host and port of u, and passes if it may go there.
func (r *httpRequest) moveTo(ctx context.Context, first *httpRequest, u *url.URL) Result {
	name, port := plainName(u.Hostname()), netclient.Port(u)
	sitePort := netclient.Port(&url.URL{Scheme: r.scheme, Host: r.host})
	ours := slices.Contains([]string{plainName(first.urlHost), first.siteName(), plainName(first.serverName)}, name)
	if ours && !r.foreign && u.Scheme == r.scheme && (port == r.port || name == r.siteName() && port == sitePort) {
		return Pass()
	}
	r.scheme, r.host, r.port, r.foreign = u.Scheme, hostHeader(u), port, !ours
	r.header, r.body, r.label = nil, "", "the redirect's target"
	if ours {
		r.to, r.urlHost, r.serverName = first.to, first.urlHost, first.serverName
		if host, _, err := net.SplitHostPort(first.to.Address); err == nil && first.to.Network == "tcp" {
			r.to.Endpoint = netclient.TCP(host, port)
		}
		return Pass()
	}
	r.to = netclient.Server{Endpoint: urlEndpoint(u)}
	r.urlHost, r.serverName = r.to.Host, ""
	startedHere, err := first.to.IsLocal(ctx)
	staysHere := false
	if err == nil && startedHere {
		staysHere, err = r.to.IsLocal(ctx)
	}
	switch {
	case err != nil:
		return networkFailure(ctx, r.label, err)
	case startedHere && !staysHere:
		return Fail("redirected to another machine, whose answer says nothing of this one; put the site's name in headers.Host, or accept the redirect in status")
	}
	return Pass()
}
