package probe

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/readyd/readyd/internal/remote/netclient"
)

func urlEndpoint(u *url.URL) netclient.Endpoint {
	return netclient.TCP(strings.ToLower(u.Hostname()), netclient.Port(u))
}

// hostHeader leaves out an IPv6 zone and the scheme's own port, as curl does.
func hostHeader(u *url.URL) string {
	host, _, _ := strings.Cut(netclient.ASCIIName(u.Hostname()), "%")
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if port := strings.TrimLeft(netclient.Port(u), "0"); port != netclient.Port(&url.URL{Scheme: u.Scheme}) {
		host += ":" + port
	}
	return host
}

// writtenPath is the path as it was typed. EscapedPath alone encodes it anew,
// and so turns %2F into /, as soon as it holds a character such as { or |.
func writtenPath(u *url.URL) string { return cmp.Or(u.RawPath, u.EscapedPath()) }

// writtenQuery includes the question mark.
func writtenQuery(u *url.URL) string {
	if u.RawQuery == "" && !u.ForceQuery {
		return ""
	}
	return "?" + u.RawQuery
}

// requestTarget changes only what curl changes: it resolves . and .., and encodes
// a path's bytes beyond ASCII. It also encodes spaces, which curl refuses.
func requestTarget(path, query string) string {
	var kept []string
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, segment := range segments {
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	var target strings.Builder
	for _, c := range []byte("/" + strings.Join(kept, "/")) {
		if c <= ' ' || c > '~' {
			fmt.Fprintf(&target, "%%%02X", c)
		} else {
			target.WriteByte(c)
		}
	}
	return target.String() + strings.ReplaceAll(query, " ", "%20")
}
