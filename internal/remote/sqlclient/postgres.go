package sqlclient

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"

	"github.com/lib/pq"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// AskPostgres runs a query on a connection of its own, which ends with ctx at the
// latest. An error is a [Refusal] or one of the network.
func AskPostgres(ctx context.Context, q Query) (Value, error) {
	wire, err := dialPostgres(ctx, q.Access)
	if err != nil {
		return Value{}, err
	}
	defer wire.Close()
	v, err := askPostgres(wire, q)
	if err != nil {
		err = explainPostgres(q.Server, wire, err)
	}
	return v, err
}

func askPostgres(wire *postgresWire, q Query) (Value, error) {
	// Unlike a connection string, a Config is not filled in from PG* variables.
	connector, err := pq.NewConnectorConfig(pq.Config{
		User: q.User, Password: q.Password, Database: q.Database, ApplicationName: "readyd",
		Passfile: "/dev/null/none", SSLMode: pq.SSLModeDisable,
		ClientEncoding: "UTF8", Datestyle: "ISO, MDY", DisablePreparedBinaryResult: true,
	})
	if err != nil {
		return Value{}, err
	}
	connector.Dialer(wire)
	conn, err := connector.Connect(context.Background())
	if err != nil {
		return Value{}, err
	}
	defer conn.Close()
	// Nothing is set for the session, which a pooler would hand on to its next client.
	guard := fmt.Sprintf("SET TRANSACTION READ ONLY; SET LOCAL statement_timeout = %d; ", q.milliseconds())
	if hasInnerSemicolon(q.Text) {
		return askPrepared(conn, guard, q)
	}
	if isShow(q.Text) {
		guard = "" // it cannot write, and may ask for these very settings, or be for a pooler's console
	}
	// One message is one transaction, with no BEGIN for a pooler in statement mode to refuse.
	rows, err := conn.(driver.QueryerContext).QueryContext(context.Background(), guard+q.Text, nil)
	if err != nil {
		return Value{}, err
	}
	return firstValue(rows, q.Column)
}

// askPrepared is for a query that could be several statements, of which one ends the transaction.
func askPrepared(conn driver.Conn, guard string, q Query) (Value, error) {
	if err := execute(conn, "BEGIN; "+guard); err != nil {
		return Value{}, err
	}
	defer execute(conn, "ROLLBACK") //nolint:errcheck // leaving rolls back too
	// The server refuses to prepare more than one statement.
	statement, err := conn.Prepare(q.Text)
	if err != nil {
		return Value{}, err
	}
	defer statement.Close()
	rows, err := statement.(driver.StmtQueryContext).QueryContext(context.Background(), nil)
	if err != nil {
		return Value{}, err
	}
	return firstValue(rows, q.Column)
}

func explainPostgres(s netclient.Server, wire *postgresWire, err error) error {
	sent, ok := errors.AsType[*pq.Error](err)
	switch {
	case !ok && wire.broken != nil:
		return wire.broken
	case errors.Is(err, driver.ErrBadConn):
		return io.ErrUnexpectedEOF
	case !ok:
		return err
	}
	words, known := map[string]string{
		"28000": "the login was refused; check user, tls and pg_hba.conf",
		"3D000": noDatabase, "53300": tooMany, "57014": tooSlow, "42P01": noTable, "42703": noColumn,
		"42501": noPrivilege, "42601": badSyntax, "25006": notReadOnly,
		"57P03": "the server is starting, stopping or recovering",
	}[string(sent.Code)]
	if !known {
		words = fmt.Sprintf("the server answered with error %.5q", string(sent.Code))
	}
	r := refusal(s, "%s", words)
	r.Detail = sent.Message
	if sent.Code == "28P01" {
		r.Words = s.RefusedLogin().Error()
	}
	return r
}
