package report

import (
	"net/url"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/netclient"
)

// readServer reads the url and tls keys. The URL is never nil.
func readServer(t *config.Table) (*url.URL, *netclient.Client) {
	t.Require("url")
	u, tls := t.URL("url"), t.TLS("tls")
	if u == nil {
		if s := t.String("url", ""); s != "" && strings.TrimSpace(s) == "" {
			t.Errorf("url", "url is blank; give it a value")
		}
		u = &url.URL{}
	}
	if tls != nil && u.Scheme == "http" {
		t.Errorf("tls", "tls is set, but the url is http; write https, or remove tls")
	}
	return u, &netclient.Client{TLS: tls.Client}
}

// readLogin reads the user and password keys, which go together.
func readLogin(t *config.Table) (user string, password config.Secret) {
	if t.Has("user") || t.Has("password") {
		t.Require("user", "password")
	}
	return t.String("user", ""), t.Secret("password")
}
