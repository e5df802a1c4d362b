package sqlclient

import (
	"context"
	"crypto/tls"
	"errors"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// MySQL logs in to one server, again and again.
//
// After max_connect_errors (100) broken handshakes in a row, a server blocks the
// host, and so the application on it too. A client that turns a certificate down, or
// misses TLS, breaks the handshake. So after doing that once, MySQL tries TLS under
// a name that has no password to lose, and sees that login through to its refusal.
type MySQL struct {
	tlsFailed atomic.Bool
}

const trialUser = "readyd-tls-check"

// LogIn opens a session, whose connection ends with ctx at the latest. Its errors,
// and the session's, are a [Refusal] or those of the network.
func (l *MySQL) LogIn(ctx context.Context, a netclient.Access, database string) (*MySQLSession, error) {
	if l.tlsFailed.Load() {
		if err := tryTLS(ctx, a); err != nil {
			return nil, err
		}
	}
	c := mysql.NewConfig()
	c.User, c.Passwd, c.DBName = a.User, a.Password, database
	var accepted atomic.Bool
	if a.TLS != nil {
		c.TLS = withVerdict(a.TLS, func(err error) error {
			accepted.Store(err == nil)
			return err
		})
	}
	m := &MySQLSession{server: a.Server}
	err := m.open(ctx, c)
	l.tlsFailed.Store(a.TLS != nil && !accepted.Load() && !netclient.Refused(err))
	if err != nil {
		return nil, err
	}
	return m, nil
}

// tryTLS returns nil if the server offers TLS with an acceptable certificate.
func tryTLS(ctx context.Context, a netclient.Access) error {
	var verdict error
	shown := false
	c := mysql.NewConfig()
	c.User, c.AllowFallbackToPlaintext = trialUser, true
	c.TLS = withVerdict(a.TLS, func(err error) error {
		shown, verdict = true, err
		return nil
	})
	m := &MySQLSession{server: a.Server}
	err := m.open(ctx, c)
	if err == nil {
		m.Close()
	}
	refused, _ := errors.AsType[*Refusal](err)
	switch {
	case shown:
		return verdict
	case err == nil, refused != nil && refused.Words == a.RefusedLogin().Error():
		return refusal(a.Server, noTLS)
	}
	return err
}

// withVerdict returns settings under which decide has the last word on a certificate.
func withVerdict(c *tls.Config, decide func(error) error) *tls.Config {
	c = c.Clone()
	netclient.AlsoAccept(c, c.ServerName) // moves every check into VerifyConnection
	verify := c.VerifyConnection
	c.VerifyConnection = func(state tls.ConnectionState) error {
		if verify == nil {
			return decide(nil)
		}
		return decide(verify(state))
	}
	return c
}
