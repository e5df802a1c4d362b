package probe

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/remote/sqlclient"
	"github.com/readyd/readyd/readiness"
)

// mysqlStandIn waits for greet, takes any login, and answers each SET with OK and
// any other query with answer. It sends all that the client said, once that has left.
func mysqlStandIn(t *testing.T, greet func(), answer string) (*Probe, <-chan []string) {
	return mysqlStandInSaying(t, greet, mysqlOK, answer)
}

const mysqlOK = "\x00\x00\x00\x02\x00\x00\x00"

func mysqlStandInSaying(t *testing.T, greet func(), toOthers, answer string) (*Probe, <-chan []string) {
	said := make(chan []string, 1)
	address := talkOn(t, listenLocally(t), func(conn net.Conn) {
		send := func(sequence byte, payload string) {
			_, _ = conn.Write(append([]byte{byte(len(payload)), byte(len(payload) >> 8), 0, sequence}, payload...))
		}
		greet()
		send(0, "\x0a10.11\x00\x01\x00\x00\x00saltsalt\x00\x81\x82\x21\x02\x00\x08\x00\x15"+strings.Repeat("\x00", 10)+"saltsaltsalt\x00mysql_native_password\x00")
		var packets []string
		for header := make([]byte, 4); ; {
			if _, err := io.ReadFull(conn, header); err != nil {
				said <- packets
				return
			}
			packet := make([]byte, int(header[0])|int(header[1])<<8)
			_, _ = io.ReadFull(conn, packet)
			packets = append(packets, string(packet))
			switch {
			case string(packet) == "\x01":
			case strings.HasPrefix(string(packet), "\x03SELECT"):
				send(header[3]+1, answer)
			case len(packets) > 1:
				send(header[3]+1, toOthers)
			default:
				send(header[3]+1, mysqlOK)
			}
		}
	})
	return newSubject(t, "type = 'sql'", "system = 'mysql'", "user = 'u'", keyIs("address", address)).Probe, said
}

func TestMySQLGetsItsGoodbyeAfterARunIsCutShort(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan struct{})
	p, said := mysqlStandIn(t, func() { cancel(); <-returned }, "\x00\x00\x00\x02\x00\x00\x00")
	r := p.Run(ctx, Input{})
	close(returned)
	if packets := <-said; r.Outcome == readiness.Pass || len(packets) == 0 || packets[len(packets)-1] != "\x01" {
		t.Errorf("got %+v, and the server heard %q", r, packets)
	}
}

func TestMySQLCannotAskForAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "private")
	saveFile(t, path, "hunter2")
	p, said := mysqlStandIn(t, func() {}, "\xfb"+path)
	r := p.Run(t.Context(), Input{})
	if heard := strings.Join(<-said, " "); r.Outcome == readiness.Pass || !strings.Contains(heard, "SELECT 1") || strings.Contains(heard, "hunter2") {
		t.Errorf("got %+v, and the server heard %q", r, heard)
	}
}

func TestMySQLWorksWhereReadydsOwnStatementsAreRefused(t *testing.T) {
	const refusal = "\xff\x28\x04#42000syntax error"
	p, said := mysqlStandInSaying(t, func() {}, refusal, "\xff\x7a\x04#42S02no such table")
	r := p.Run(t.Context(), Input{})
	if heard := strings.Join(<-said, " "); !strings.Contains(r.Cause, "a table that does not exist") || !strings.Contains(heard, "SELECT 1") {
		t.Errorf("got %+v, and the server heard %q", r, heard)
	}
}

func TestADeadServerAnswersNoQuestion(t *testing.T) {
	const sql, redis = "type = 'sql'\nsystem = 'postgres'\nuser = 'u'\naddress = '127.0.0.1:1'", "type = 'redis'\naddress = '127.0.0.1:1'"
	seesItIsNot.with(t, "refused", sql)
	seesAMess.with(t, "refused", sql, "query = 'select pg_is_in_recovery()'")
	seesItIsNot.with(t, "refused", redis)
	seesAMess.with(t, "refused", redis, "role = 'replica'")
}

func TestSQLComparesWholeValues(t *testing.T) {
	type value = sqlclient.Value
	for _, c := range []struct {
		expect string
		value  value
		want   sight
	}{
		{"42", value{Text: "142.0"}, seesItIsNot},
		{"42", value{Text: "0.42"}, seesItIsNot},
		{"42", value{Text: "-42"}, seesItIsNot},
		{"42", value{Text: "420"}, seesItIsNot},
		{"42", value{Text: "42.000"}, seesIt},
		{"42", value{Text: "v142", IsText: true}, seesAMess},
		{"0", value{Text: "0.5000"}, seesItIsNot},
		{"0", value{Text: "-0.00"}, seesIt},
		{"-1", value{Text: "-12"}, seesItIsNot},
		{"'0.5'", value{Text: "0.5000"}, seesIt},
		{"'0.5'", value{Text: "10.55"}, seesItIsNot},
		{"9007199254740993", value{Text: "9007199254740992"}, seesItIsNot},
		{"'1.1'", value{Text: "1.10", IsText: true}, seesItIsNot},
		{"'${deployment}'", value{Text: "1.1"}, seesItIsNot},
		{"'${deployment}'", value{Text: "1.10"}, seesIt},
		{`'^10\.11'`, value{Text: "10.11.6-MariaDB"}, seesIt},
		{"'Primary'", value{Text: "non-Primary", IsVariable: true}, seesItIsNot},
		{"'on'", value{Text: "ON", IsVariable: true}, seesIt},
		{"", value{Text: "OFF", IsVariable: true}, seesItIsNot},
		{"", value{Text: "NO", IsText: true}, seesItIsNot},
		{"", value{Text: "0"}, seesItIsNot},
		{"", value{Text: "0.00"}, seesItIsNot},
		{"0", value{Text: "0"}, seesIt},
		{"", value{Text: "10"}, seesIt},
		{"", value{Columns: []string{"a", "b"}}, seesNothing},
		{"'ON'", value{Text: "ON", IsVariable: true, MoreRows: true}, seesNothing},
	} {
		keys, in := "type = 'sql'\nsystem = 'mysql'\nuser = 'u'\nquery = 'select v'", Input{Deployment: "1.10"}
		if c.expect != "" {
			keys += "\nexpect = " + c.expect
		}
		s := newSubject(t, keys)
		succeeds(t, s.resolve(in))
		if r := s.checker.(*sqlProbe).judge(c.value, in); r.Outcome != c.want.plain || r.clearNo != (c.want == seesItIsNot) {
			t.Errorf("expect = %s gave %+v for %+v", c.expect, r, c.value)
		}
	}
}
