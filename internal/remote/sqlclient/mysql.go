package sqlclient

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"sync"

	"github.com/go-sql-driver/mysql"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// MySQLSession is a connection to MySQL or MariaDB that has logged in.
type MySQLSession struct {
	server netclient.Server
	conn   driver.Conn

	mu sync.Mutex
	// broken is why the connection broke, which the driver tells only its logger.
	broken error
}

// Print makes the session the driver's logger.
func (m *MySQLSession) Print(items ...any) {
	for _, item := range items {
		if err, ok := item.(error); ok && !errors.Is(err, net.ErrClosed) {
			m.mu.Lock()
			m.broken = cmp.Or(m.broken, err)
			m.mu.Unlock()
		}
	}
}

// open leaves off the driver's options for several statements in one query, and for
// sending the files that a server asks for.
func (m *MySQLSession) open(ctx context.Context, c *mysql.Config) error {
	c.Net, c.Addr, c.Logger = m.server.Network, m.server.Address, m
	// The driver bounds no result, and heeds no context while it closes one.
	c.DialFunc = func(context.Context, string, string) (net.Conn, error) { return m.server.Connect(ctx) }
	connector, err := mysql.NewConnector(c)
	if err == nil {
		m.conn, err = connector.Connect(context.Background())
	}
	return m.explain(err)
}

// Close says goodbye, without which the server logs an aborted connection.
func (m *MySQLSession) Close() { m.conn.Close() }

// Rows runs a statement, and hands its rows to read, which closes them.
func (m *MySQLSession) Rows(statement string, read func(driver.Rows) error) error {
	rows, err := m.conn.(driver.QueryerContext).QueryContext(context.Background(), statement, nil)
	if err == nil {
		err = read(rows)
	}
	return m.explain(err)
}

// Ask is [AskPostgres] for MySQL and MariaDB.
func (l *MySQL) Ask(ctx context.Context, q Query) (v Value, err error) {
	m, err := l.LogIn(ctx, q.Access, q.Database)
	if err != nil {
		return v, err
	}
	defer m.Close()
	// MariaDB passes over MySQL's comment, and MySQL over MariaDB's.
	const limits = "SET SESSION sql_select_limit = 2 /*M!100101 , max_statement_time = %.3f */ /*!50708 , max_execution_time = %d */"
	left := q.milliseconds()
	for _, statement := range []string{fmt.Sprintf(limits, float64(left)/1000, left), "START TRANSACTION READ ONLY"} {
		// A proxy's console or another kind of server may not know these, and is not at fault for that.
		err := execute(m.conn, statement)
		if _, refused := errors.AsType[*mysql.MySQLError](err); err != nil && !refused {
			return v, m.explain(err)
		}
	}
	err = m.Rows(q.Text, func(rows driver.Rows) (err error) {
		v, err = firstValue(rows, q.Column)
		return err
	})
	if v.IsBit && !v.Null {
		v.Text = new(big.Int).SetBytes([]byte(v.Text)).String()
	}
	if err == nil && q.milliseconds() == 1 {
		// An interrupted SLEEP or GET_LOCK returns a value, not an error.
		err = refusal(q.Server, tooSlow)
	}
	return v, err
}

func (m *MySQLSession) explain(err error) error {
	switch {
	case errors.Is(err, mysql.ErrNoTLS):
		return refusal(m.server, noTLS)
	case errors.Is(err, mysql.ErrInvalidConn), errors.Is(err, driver.ErrBadConn):
		m.mu.Lock()
		defer m.mu.Unlock()
		return cmp.Or(m.broken, io.ErrUnexpectedEOF)
	case errors.Is(err, mysql.ErrUnknownPlugin), errors.Is(err, mysql.ErrCleartextPassword), errors.Is(err, mysql.ErrOldPassword):
		return refusal(m.server, "the account's authentication plugin is not supported")
	}
	sent, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	words, known := map[uint16]string{
		1040: tooMany, 1203: tooMany, 1226: tooMany, 1969: tooSlow, 3024: tooSlow,
		1044: "the account may not use that database, or there is none", 1142: noPrivilege, 1143: noPrivilege, 1227: noPrivilege,
		1049: noDatabase, 1146: noTable, 1054: noColumn, 1064: badSyntax, 1792: notReadOnly,
		1046: "the query needs a database; set database",
		1047: "the node rejects queries",
		1053: "the server is shutting down",
		1129: "the server has blocked this host after broken connections; run FLUSH HOSTS",
		1130: "no account may log in from this host",
		3159: "the server requires TLS; set tls",
	}[sent.Number]
	if !known {
		words = fmt.Sprintf("the server answered with error %d", sent.Number)
	}
	r := refusal(m.server, "%s", words)
	r.Detail, r.Down = sent.Message, sent.Number == 1047 || sent.Number == 1053
	if sent.Number == 1045 || sent.Number == 1698 {
		r.Words = m.server.RefusedLogin().Error()
	}
	return r
}
