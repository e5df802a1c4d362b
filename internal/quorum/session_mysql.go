package quorum

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/go-sql-driver/mysql"
)

// mysqlSession takes SHOW statements, and gives a line of name, tab and value
// for each row. It logs in and quits as a client should, because a server blocks
// a host that keeps leaving in the middle of the handshake.
type mysqlSession struct {
	server
	conn driver.Conn

	mu sync.Mutex
	// broken is why the connection broke, which the driver tells only its logger.
	broken error
}

// Print makes the session the driver's logger.
func (m *mysqlSession) Print(items ...any) {
	for _, item := range items {
		if err, ok := item.(error); ok {
			m.mu.Lock()
			m.broken = cmp.Or(m.broken, err)
			m.mu.Unlock()
		}
	}
}

func (s server) openMySQL(ctx context.Context) (session, error) {
	a, err := s.Unlock()
	if err != nil {
		return nil, err
	}
	c := mysql.NewConfig()
	c.Net, c.Addr, c.User, c.Passwd, c.TLS = s.Network, s.Address, s.User, a.Password, a.TLS
	m := &mysqlSession{server: s}
	c.Logger = m
	// The driver bounds no result, and heeds no context while it closes one.
	c.DialFunc = func(context.Context, string, string) (net.Conn, error) { return s.Connect(ctx) }
	connector, err := mysql.NewConnector(c)
	if err == nil {
		m.conn, err = connector.Connect(ctx)
	}
	if err != nil {
		return nil, m.explainMySQL(err)
	}
	return m, nil
}

func (m *mysqlSession) close() { m.conn.Close() }

func (m *mysqlSession) ask(ctx context.Context, statement string) (reply, error) {
	rows, err := m.conn.(driver.QueryerContext).QueryContext(ctx, statement, nil)
	if err != nil {
		return reply{}, m.explainMySQL(err)
	}
	defer rows.Close()
	if len(rows.Columns()) != 2 {
		return reply{}, unreadableAnswer("SHOW")
	}
	var body strings.Builder
	for row := make([]driver.Value, 2); ; {
		if err := rows.Next(row); errors.Is(err, io.EOF) {
			return reply{body: body.String()}, nil
		} else if err != nil {
			return reply{}, m.explainMySQL(err)
		}
		name, _ := row[0].([]byte)
		value, _ := row[1].([]byte)
		fmt.Fprintf(&body, "%s\t%s\n", name, strings.ReplaceAll(string(value), "\n", " "))
	}
}

func (m *mysqlSession) explainMySQL(err error) error {
	say := func(phrase string) error { return fmt.Errorf("%s: %s", m.Address, phrase) }
	switch {
	case errors.Is(err, mysql.ErrNoTLS):
		return say("the server does not offer TLS")
	case errors.Is(err, mysql.ErrInvalidConn), errors.Is(err, driver.ErrBadConn):
		m.mu.Lock()
		defer m.mu.Unlock()
		return explain(m.Server, cmp.Or(m.broken, io.ErrUnexpectedEOF))
	case errors.Is(err, mysql.ErrUnknownPlugin), errors.Is(err, mysql.ErrCleartextPassword), errors.Is(err, mysql.ErrOldPassword):
		return say("the account's authentication plugin is not supported")
	}
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return explain(m.Server, err)
	}
	switch refusal.Number {
	case 1045, 1698:
		return m.RefusedLogin()
	case 1040, 1203, 1226:
		return say("the server or the account has too many connections")
	case 1047:
		return down{say("the node rejects queries")}
	case 1053:
		return down{say("the server is shutting down")}
	case 1129:
		return say("the server has blocked this host after broken connections; run FLUSH HOSTS")
	case 1130:
		return say("no account may log in from this host")
	case 3159:
		return say("the server requires TLS; set tls")
	}
	return say(fmt.Sprintf("the server answered with error %d", refusal.Number))
}
