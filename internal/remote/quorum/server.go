package quorum

import (
	"context"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/netclient"
)

const maxReply = netclient.MaxReply

// server is the local member.
type server struct{ netclient.Server }

// readServer reads address, tls, user and password. web allows a URL as the address.
func readServer(t *config.Table, port string, web bool) server {
	return server{netclient.ReadServer(t, netclient.Options{Port: port, Login: true, URL: web})}
}

func (s server) system(open func(server, context.Context) (session, error), look func(asker) (view, error)) system {
	return system{address: s.Address, look: look, open: func(ctx context.Context) (session, error) { return open(s, ctx) }}
}

// requireWholeLogin is for systems where a user or a password alone means nothing.
func requireWholeLogin(t *config.Table) {
	if t.Has("user") || t.Has("password") {
		t.Require("user", "password")
	}
}

// explain words a network error.
func explain(s netclient.Server, err error) error {
	worded := &netclient.Error{Address: s.Address, Err: err}
	if netclient.Refused(err) {
		return down{worded}
	}
	return worded
}
