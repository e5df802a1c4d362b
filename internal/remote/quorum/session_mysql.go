package quorum

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/readyd/readyd/internal/remote/sqlclient"
)

// mysqlSession takes SHOW statements, and gives a line of name, tab and value for each row.
type mysqlSession struct {
	server
	conn *sqlclient.MySQLSession
}

// mysqlOpener returns the way to open one probe's sessions.
func mysqlOpener() func(server, context.Context) (session, error) {
	var client sqlclient.MySQL
	return func(s server, ctx context.Context) (session, error) {
		a, err := s.Unlock()
		if err != nil {
			return nil, err
		}
		conn, err := client.LogIn(ctx, a, "")
		if err != nil {
			return nil, s.explainMySQL(err)
		}
		return mysqlSession{s, conn}, nil
	}
}

func (m mysqlSession) close() { m.conn.Close() }

func (m mysqlSession) ask(_ context.Context, statement string) (reply, error) {
	var body strings.Builder
	var columns int
	err := m.conn.Rows(statement, func(rows driver.Rows) (err error) {
		defer rows.Close()
		columns = len(rows.Columns())
		for row := make([]driver.Value, 2); columns == 2; {
			if err = rows.Next(row); err != nil {
				break
			}
			name, _ := row[0].([]byte)
			value, _ := row[1].([]byte)
			fmt.Fprintf(&body, "%s\t%s\n", name, strings.ReplaceAll(string(value), "\n", " "))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	switch {
	case err != nil:
		return reply{}, m.explainMySQL(err)
	case columns != 2:
		return reply{}, unreadableAnswer("SHOW")
	}
	return reply{body: body.String()}, nil
}

func (s server) explainMySQL(err error) error {
	switch refused, ok := errors.AsType[*sqlclient.Refusal](err); {
	case !ok:
		return explain(s.Server, err)
	case refused.Down:
		return down{refused}
	}
	return err
}
