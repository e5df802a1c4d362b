// Package sqlclient logs in to PostgreSQL or MySQL, asks, and leaves as a client
// should. The drivers take nothing from the environment or from files.
package sqlclient

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// Refusal is an error that the server sent, or that its offer caused.
type Refusal struct {
	// Words may be published, and Detail, the server's own text, may not.
	Words, Detail string
	// Down means that the server says that it does not serve.
	Down bool
}

func (r *Refusal) Error() string { return r.Words }

func refusal(s netclient.Server, format string, args ...any) *Refusal {
	return &Refusal{Words: s.Address + ": " + fmt.Sprintf(format, args...)}
}

// Phrases that both systems need.
const (
	noTLS       = "the server does not offer TLS"
	tooMany     = "the server or the account has too many connections"
	tooSlow     = "the query did not finish in time"
	noDatabase  = "the database does not exist; check database"
	noTable     = "the query names a table that does not exist"
	noColumn    = "the query names a column that does not exist"
	noPrivilege = "the account lacks a privilege that it needs"
	badSyntax   = "the query has a syntax error"
	notReadOnly = "the query tried to write, and probes may only read"
)

// Query is one read-only statement, and where to run it.
type Query struct {
	netclient.Access
	Database, Text string
	// Column names the column to take, if the result has several.
	Column string
	// Deadline is when the server is to give the statement up.
	Deadline time.Time
}

// Value is one column of the first row.
type Value struct {
	// Text is as the system's own client prints it.
	Text                        string
	NoRows, Null, IsBool, IsBit bool
	// IsText means that the column's type is one of text.
	IsText bool
	// IsVariable means that it is from MySQL's SHOW STATUS or SHOW VARIABLES.
	IsVariable bool
	// Columns lists the result's columns, if it is not clear which is meant. There is then no value.
	Columns []string
	// MoreRows means that the first row was not the only one.
	MoreRows bool
}

// milliseconds returns the time left, and never 0, which to a server means no limit.
func (q Query) milliseconds() int64 { return max(time.Until(q.Deadline).Milliseconds(), 1) }

func execute(conn driver.Conn, statement string) error {
	// The connection ends with its own context. Given one, a driver would start a goroutine.
	_, err := conn.(driver.ExecerContext).ExecContext(context.Background(), statement, nil)
	return err
}

// firstValue also reads the other rows, since an error may follow them.
func firstValue(rows driver.Rows, wanted string) (Value, error) {
	names := rows.Columns()
	row, v := make([]driver.Value, len(names)), Value{NoRows: true}
	column := pickColumn(names, wanted)
	err := rows.Next(row)
	switch {
	case column < 0 && len(names) > 0 && (err == nil || wanted != ""):
		v = Value{Columns: names}
	case err == nil && len(row) > 0:
		kind := rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(column)
		v = valueOf(row[column], kind)
		v.IsVariable, v.IsText = listsVariables(names) && column == 1, strings.HasSuffix(kind, "CHAR") || strings.HasSuffix(kind, "TEXT")
		v.IsBit = kind == "BIT"
		err = rows.Next(row)
		v.MoreRows = err == nil
	}
	if closed := rows.Close(); err == nil || errors.Is(err, io.EOF) {
		err = closed
	}
	return v, err
}

func listsVariables(columns []string) bool {
	return len(columns) == 2 && strings.EqualFold(columns[0], "Variable_name")
}

// pickColumn returns the index of the column to judge, or -1.
func pickColumn(columns []string, wanted string) int {
	switch {
	case wanted != "":
		return slices.IndexFunc(columns, func(name string) bool { return strings.EqualFold(name, wanted) })
	case listsVariables(columns):
		return 1
	case len(columns) == 1:
		return 0
	}
	return -1
}

// valueOf undoes the driver's decoding.
func valueOf(decoded driver.Value, column string) Value {
	switch v := decoded.(type) {
	case nil:
		return Value{Null: true}
	case bool:
		return Value{Text: strconv.FormatBool(v)[:1], IsBool: true}
	case []byte:
		return Value{Text: string(v)}
	case float32:
		return Value{Text: strconv.FormatFloat(float64(v), 'f', -1, 32)}
	case float64:
		return Value{Text: strconv.FormatFloat(v, 'f', -1, 64)}
	case time.Time:
		const clock = "15:04:05.999999"
		layouts := map[string]string{
			"DATE": time.DateOnly, "TIME": clock, "TIMETZ": clock + "-07",
			"TIMESTAMP": time.DateOnly + " " + clock, "TIMESTAMPTZ": time.DateOnly + " " + clock + "-07",
		}
		return Value{Text: v.Format(layouts[column])}
	}
	return Value{Text: fmt.Sprint(decoded)}
}
