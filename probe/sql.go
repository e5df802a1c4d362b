package probe

import (
	"cmp"
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/internal/remote/sqlclient"
	"github.com/readyd/readyd/readiness"
)

// sessionOvertime is how long a session may outlast its run, to end in good order.
// Servers log a client that just leaves, and MySQL blocks one that keeps doing so.
const sessionOvertime = 10 * time.Second

// sqlProbe passes when it can log in, and the first value of a query is as expected.
type sqlProbe struct {
	server          *server
	ask             func(context.Context, sqlclient.Query) (sqlclient.Value, error)
	database, query string
	column          string
	expect          *Pattern
	limits          limits
	mysql, hasQuery bool
	isOrdered       bool // without ORDER BY, any row may come first
	session         stall.Slot[sqlAnswer]
}

type sqlAnswer struct {
	sqlclient.Value
	err error
}

func sqlHelp() config.Help {
	return config.Help{
		About: "PostgreSQL, MySQL or MariaDB takes a login, and a read-only query gives the expected value.",
		Example: `system = "postgres"
address = "/run/postgresql"
user = "probe"
query = "select max(version) from schema_migrations"
min = 42`,
		Keys: map[string]string{
			"system":   "The kind of server; `mysql` covers MariaDB.",
			"column":   "The column to judge, which a row of several needs.",
			"database": "The database to use.",
			"query":    "One statement that starts with `SELECT`, `WITH`, `SHOW`, `VALUES` or `TABLE`.",
			"expect":   "A regexp for the value, or a number that it must equal.",
			"min":      "The least value that passes.",
			"max":      "The greatest value that passes.",
		},
		Defaults: map[string]string{
			"database": "PostgreSQL: the user's name",
			"address":  "127.0.0.1 and the system's port",
		},
	}
}

func newSQL(k *Keys) Checker {
	k.RetrySlowly() // each login to PostgreSQL starts a process
	p, port := &sqlProbe{ask: sqlclient.AskPostgres}, "5432"
	system := k.Kind("system", "postgres", "postgresql", "mysql", "mariadb")
	if system == "mysql" || system == "mariadb" {
		p.ask, port, p.mysql = new(sqlclient.MySQL).Ask, "3306", true
	}
	k.Require("user")
	refuseEmpty(k, "database", "query", "column")
	p.server = k.server(netclient.Options{Port: port, Login: true, HashedLogin: true})
	// The query is read as a plain string, in which ${deployment} is refused.
	p.database, p.query, p.expect = k.String("database", ""), k.String("query", "SELECT 1"), k.Pattern("expect")
	if err := sqlclient.CheckQuery(p.query); err != nil && p.query != "" {
		k.Errorf("query", "%v", err)
	}
	if setting := sqlclient.OwnSetting(p.query, p.mysql); setting != "" {
		cure := "SHOW " + setting
		if p.mysql {
			cure = "SELECT @@global." + setting
		}
		k.Errorf("query", "query would see readyd's own %s, not the server's; write %s", setting, cure)
	}
	p.column = k.String("column", "")
	p.limits = readLimits(k, "min", "max", measure{
		name: "value", words: "the query's value", of: []string{p.server.Address, p.database, p.query + p.column}, negatable: true,
	})
	if p.column != "" && p.expect == nil && !p.limits.isSet() {
		k.Errorf("column", "nothing says what the column must hold; add expect, min or max")
	}
	p.hasQuery, p.isOrdered = k.Has("query"), regexp.MustCompile(`(?i)\border\s+by\b`).MatchString(p.query)
	if !p.hasQuery && (p.expect != nil || p.limits.isSet()) {
		k.Errorf("query", "expect, min and max judge the value of a query; add query = …")
	}
	return p
}

func (p *sqlProbe) Check(ctx context.Context, in Input) Result {
	deadline, _ := ctx.Deadline()
	q := sqlclient.Query{Access: p.server.Access, Database: p.database, Text: p.query, Column: p.column}
	answer, ok := p.session.Do(ctx, func() (a sqlAnswer) {
		session, end := context.WithCancel(context.WithoutCancel(ctx))
		defer end()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(sessionOvertime, end) })()
		// The server gives up first, so that the cause can blame the query.
		q.Deadline = deadline.Add(-time.Until(deadline) / 10)
		a.Value, a.err = p.ask(session, q)
		return a
	})
	if refused, is := errors.AsType[*sqlclient.Refusal](answer.err); is {
		r := Fail("%s", refused.Words)
		r.Output = refused.Detail
		return r
	}
	if !ok || answer.err != nil {
		r := p.server.failure(ctx, answer.err)
		r.clearNo = r.clearNo && !p.hasQuery // a dead server does not show that the query's answer is no
		return r
	}
	r := p.judge(answer.Value, in)
	if r.Outcome != readiness.Pass {
		r.Output = cmp.Or(answer.Text, strings.Join(answer.Columns, " "))
	}
	return r
}

func (p *sqlProbe) judge(v sqlclient.Value, in Input) Result {
	r := Pass()
	switch {
	case v.Columns != nil && p.column == "":
		return Unknown("the query returned %d columns; select one, or name it in column", len(v.Columns))
	case v.Columns != nil:
		return Unknown("the query returned no column %s", p.column)
	case v.MoreRows && !p.isOrdered && (v.IsVariable || v.IsBool || v.IsBit || p.expect != nil || p.limits.isSet()):
		return Unknown("the query returned several rows; narrow it to the one that is meant, or put that first with ORDER BY")
	case v.NoRows:
		return No("the query returned no row")
	case v.Null:
		return Fail("the query returned NULL")
	case p.expect != nil && !usesDeployment(p.expect.source) && shortestDecimal(p.expect.source) != "" && shortestDecimal(strings.TrimSpace(v.Text)) == "":
		return Fail("the query's value is not a number, and expect is; to look for %s inside it, write a regexp with ^ or \\b", p.expect)
	case p.expect != nil && !p.matches(v):
		r = No("the query's value does not match %s", p.expect)
		r.clearNo = p.expect.canRead([]byte(v.Text))
	case p.expect == nil && v.IsBool && v.Text == "f":
		return No("the query returned false")
	case p.expect == nil && slices.Contains([]string{"off", "no", "false"}, strings.ToLower(v.Text)):
		return No("the query returned %s", strings.ToUpper(v.Text))
	case p.expect == nil && !p.limits.isSet() && (p.mysql || v.IsBit) && shortestDecimal(v.Text) == shortestDecimal("0"):
		return No("the query returned 0, which is false; if that is right, add expect = 0")
	}
	if !p.limits.isSet() {
		return r
	}
	figure, err := strconv.ParseFloat(strings.TrimSpace(v.Text), 64)
	if err != nil || math.IsNaN(figure) || math.IsInf(figure, 0) {
		return Fail("the query's value is not a number, so min and max cannot judge it")
	}
	return p.limits.judge(r, figure, in)
}

// matches takes a bare number, or a bare word for a variable, as the whole value:
// whoever expects 42 does not mean 0.42, nor non-Primary by Primary.
func (p *sqlProbe) matches(v sqlclient.Value) bool {
	want, got := p.expect.literal(), strings.TrimSpace(v.Text)
	number := shortestDecimal(want)
	switch {
	case number != "" && (usesDeployment(p.expect.source) || v.IsText && !v.IsVariable && strings.Contains(want, ".")):
		return got == want // release 1.10 is not 1.1
	case number != "":
		return shortestDecimal(got) == number
	case v.IsVariable && regexp.QuoteMeta(want) == want:
		return strings.EqualFold(got, want)
	}
	return p.expect.Match([]byte(v.Text)) || v.IsBool && p.expect.Match([]byte(strconv.FormatBool(v.Text == "t")))
}

// shortestDecimal returns a number without its idle zeros, or "" if s is none.
// A float would take two long numbers for the same.
func shortestDecimal(s string) string {
	digits, negative := strings.CutPrefix(s, "-")
	whole, fraction, dotted := strings.Cut(digits, ".")
	if !isDigits(whole) || dotted && !isDigits(fraction) {
		return ""
	}
	s = strings.TrimLeft(whole, "0") + "." + strings.TrimRight(fraction, "0")
	if negative && s != "." {
		return "-" + s
	}
	return s
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// literal returns the pattern as it would read if it were no regexp.
func (p *Pattern) literal() string { return withDeployment(p.source, p.deployment) }
