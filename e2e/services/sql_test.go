//go:build e2e

package services

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
)

// certify leaves /run/tls/cert and /run/tls/key for db.test, which only user may read.
// It returns the tls key of a client that trusts them, and of one that does not.
func (s *sandbox) certify(t *testing.T, user string) (trusting, wary string) {
	ca := standin.NewCA(t, "ca")
	cert := ca.Issue(t, "db.test")
	s.run(t, fmt.Sprintf("mkdir /run/tls; install -o %[1]s -m 600 %[2]s /run/tls/cert; install -o %[1]s -m 600 %[3]s /run/tls/key",
		user, cert.File, cert.KeyFile)).Expect(t, 0)
	const key = "tls = { server_name = 'db.test', ca = %q }"
	return fmt.Sprintf(key, ca.File), fmt.Sprintf(key, standin.NewCA(t, "another").File)
}

const schema = `CREATE TABLE migrations (version int); INSERT INTO migrations VALUES (41), (142); CREATE SEQUENCE ids;`

// sqlSights are those that both systems share, for an account that may write.
func sqlSights(nextID string) []sight {
	const latest = "query = 'select max(version) from migrations', "
	return []sight{
		works(""),
		works(latest + "min = 142, max = 142"),
		clearlyNot(latest+"min = 143", "the query's value is 142, under min = 143"),
		clearlyNot(latest+"max = 100", "over max = 100"),
		works(latest + "expect = 142"),
		works("query = 'select 42.0', expect = 42"),
		clearlyNot("query = 'select 0.42', expect = 42", "does not match '42'"),
		clearlyNot(latest+"expect = 42", "does not match '42'"),
		works(`query = "select '1.4.2';", expect = '^${deployment}$'`),
		clearlyNot(`query = "select '1.4.2-rc1'", expect = '${deployment}'`, "does not match"),
		works(`query = "select ';' -- last", expect = ';'`),
		cannotTell(`query = "select 1, 0"`, "2 columns; select one, or name it in column"),
		works(`query = "select 1 as a, 0 as b", column = 'B', expect = 0`),
		cannotTell(`query = "select 1 as a", column = 'b', expect = 1`, "no column b"),
		cannotTell(`query = "select version from migrations", min = 1`, "several rows"),
		works("query = 'select 1 from migrations'"),
		clearlyNot("query = 'select 1 > 2'", "false"),
		clearlyNot(`query = "select '1x4y2'", expect = '^${deployment}$'`, "does not match"),
		works("query = 'select version from migrations order by 1', max = 41"),
		works(`query = "select cast('2026-03-01' as date)", expect = '^2026-03-01$'`),
		works("query = 'select 0.25', min = 0.2, max = 0.3"),
		clearlyNot("query = 'select 1 from migrations where false'", "no row"),
		broken(latest[:len(latest)-3]+" where false', max = 5", "NULL"),
		broken(`query = "select 'many'", max = 5`, "not a number"),
		broken("query = 'select 1 from absent'", "a table that does not exist"),
		broken("query = 'select 1 from from'", "syntax error"),
		broken("query = \""+nextID+"\"", "probes may only read"),
	}
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	tls, wary := s.certify(t, "postgres")
	const ctl, psql = "setpriv --reuid postgres --regid postgres --clear-groups $(echo /usr/lib/postgresql/*/bin/pg_ctl) -D /run/pg/data ", "psql -h /run/pg -U postgres -v ON_ERROR_STOP=1 "
	s.run(t, `install -d -o postgres /run/pg; cd /; ip address add 10.77.0.1/32 dev lo
		`+ctl+`init -o '--no-sync --locale=C'
		printf '%s\n' 'local all postgres trust' 'local all all peer' 'host all plain all password' 'host all pooled all scram-sha-256' 'hostssl all all all scram-sha-256' >/run/pg/data/pg_hba.conf
		`+ctl+`start -t 180 -l /run/pg/log -o '-k /run/pg -c listen_addresses=* -c ssl=on -c ssl_cert_file=/run/tls/cert -c ssl_key_file=/run/tls/key'
		`+psql+`-c "CREATE USER probe SUPERUSER PASSWORD 'p w''d'; CREATE USER nobody; CREATE USER absent; CREATE USER plain PASSWORD 'word'; CREATE USER pooled SUPERUSER PASSWORD 'word'; `+schema+`"`).Expect(t, 0)
	const server = "type = 'sql', system = 'postgres', "
	const probe, login = server + "address = 'localhost', user = 'probe'", `database = 'postgres', password = "p w'd", `

	s.seesThrough(t, "env PGHOST=/nowhere PGOPTIONS=--no-such PGSSLMODE=disable PGSERVICE=none", probe+", "+login+tls, append(sqlSights("select nextval('ids')"),
		works("query = 'select pg_is_in_recovery()', expect = 'f'"),
		works("query = 'select 1 < 2', expect = '^true$'"),
		clearlyNot("query = 'show transaction_read_only'", "returned OFF"),
		works("query = 'show transaction_read_only', expect = 'off'"),
		works("query = 'show statement_timeout', expect = 0"),
		clearlyNot(`query = "select b'0'::bit(1)"`, "false"),
		broken("query = 'with gone as (delete from migrations returning 1) select count(*) from gone'", "probes may only read"),
		broken(`query = "select '\\'; commit; delete from migrations; --'"`, "syntax error"),
		broken("query = 'select 1 / (3 - n) from generate_series(1, 3) n'", "22012"),
	)...)
	s.sees(t, server+"address = '/run/pg', database = 'postgres'", works("user = 'nobody'"), broken("user = 'absent'", "pg_hba.conf"))
	s.run(t, "echo \"*:*:*:probe:p w'd\" >/run/.pgpass; chmod 600 /run/.pgpass").Expect(t, 0)
	s.seesThrough(t, `env HOME=/run PGPASSWORD="p w'd"`, probe,
		broken(tls, "the login was refused"),
		broken("password = 'wrong', "+tls, "the login was refused"),
		broken(login+"query = 'select 1'", "pg_hba.conf"),
		broken(`password = "p w'd", `+tls, "the database does not exist"),
	)
	s.seesThroughPgBouncer(t)
	log := s.run(t, "cat /run/pg/log").Stdout
	if noise := regexp.MustCompile(`.*(could not (receive|send|accept)|incomplete|unexpected EOF|connection to client lost|WARNING).*`).FindString(log); noise != "" {
		t.Errorf("the server's log has: %s", noise)
	}

	s.sees(t, server+"database = 'postgres', password = 'word'",
		works("address = '10.77.0.1', user = 'pooled'"),
		broken("address = '10.77.0.1', user = 'plain'", "asks for the password in clear; set tls, or write tls = false"),
		works("address = '10.77.0.1', user = 'plain', tls = false"),
		works("address = '10.77.0.1', user = 'plain', "+tls),
		works("address = '127.0.0.1', user = 'plain'"),
	)
	s.sees(t, probe, broken(login+wary, "unknown authority"), broken(login+tls+", timeout = 2, query = 'select pg_sleep(600)'", "time"))
	s.until(t, psql+`-Atc "select count(*) from pg_stat_activity where application_name = 'readyd'" | grep -x 0`)
	s.run(t, psql+"-Atc \"select count(*), nextval('ids') from migrations\"").Expect(t, 0, "2|1")
	s.run(t, "cd /; "+ctl+"stop -t 180").Expect(t, 0)
	s.sees(t, probe, clearlyNot("", "connection refused"))
}

// seesThroughPgBouncer puts PgBouncer, in its strictest mode, in front of the running PostgreSQL.
func (s *sandbox) seesThroughPgBouncer(t *testing.T) {
	s.run(t, `echo '"pooled" "word"' >/run/pg/users
		printf '%s\n' '[databases]' 'postgres = host=127.0.0.1 pool_size=1' '[pgbouncer]' 'listen_addr = 127.0.0.1' 'pool_mode = statement' \
			'auth_type = scram-sha-256' 'auth_file = /run/pg/users' 'stats_users = pooled' 'unix_socket_dir =' >/run/pg/bouncer.ini`).Expect(t, 0)
	s.node.Start(t, s.shell("exec pgbouncer -u postgres /run/pg/bouncer.ini")...)
	const psql = "PGPASSWORD=word psql -h 127.0.0.1 -p 6432 -U pooled postgres -Atc "
	s.until(t, psql+"'select 1'")
	s.sees(t, "type = 'sql', system = 'postgres', address = 6432, user = 'pooled', password = 'word'",
		works("database = 'postgres', query = 'select max(version) from migrations;', expect = 142"),
		broken(`database = 'postgres', query = "select nextval('ids')"`, "probes may only read"),
		broken("database = 'postgres', query = 'select 1 from absent'", "a table that does not exist"),
		works("database = 'pgbouncer', query = 'show version', expect = '^PgBouncer'"),
	)
	// The pool's one connection is as it was.
	s.run(t, psql+`"select current_setting('transaction_read_only'), current_setting('statement_timeout')"`).Expect(t, 0, "off|0")
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	tls, wary := s.certify(t, "mysql")
	const files, client = " --no-defaults --user=mysql --datadir=/run/my/data --tmpdir=/run/my --innodb-log-file-size=8M --innodb-buffer-pool-size=32M ", "mariadb --no-defaults -S /run/my/socket -Ne "
	// The server counts the errors only of a client that has a name and is not on 127.0.0.1.
	s.run(t, `ip address add 10.77.0.1/32 dev lo; echo '10.77.0.1 app.test' >/run/hosts; mount --bind /run/hosts /etc/hosts
		install -d -o mysql /run/my; mariadb-install-db`+files+"--skip-test-db --force").Expect(t, 0)
	start := func(flags string) {
		s.node.Start(t, s.shell("exec mariadbd"+files+"--socket=/run/my/socket --log-error=/run/my/log.err --max-connect-errors=5 "+flags)...)
		s.until(t, client+"'select 1'")
	}
	start("--ssl-cert=/run/tls/cert --ssl-key=/run/tls/key")
	s.run(t, client+`"CREATE DATABASE shop; USE shop; `+schema+` CREATE USER probe IDENTIFIED BY 'secret'; GRANT ALL ON shop.* TO probe;
		CREATE TABLE flags (yes BIT(1), no BIT(1)); INSERT INTO flags VALUES (1, 0);
		GRANT SLAVE MONITOR ON *.* TO probe; CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = 1"`).Expect(t, 0)
	const server = "type = 'sql', system = 'mysql', "
	const probe, login = server + "address = '10.77.0.1', user = 'probe'", "database = 'shop', password = 'secret'"

	s.sees(t, probe+", "+login+", "+tls, append(sqlSights("select nextval(ids)"),
		broken(`query = "select 1 #'\n; delete from migrations; #'"`, "syntax error"),
		works(`query = "show variables like 'read_only'", expect = 'OFF'`),
		clearlyNot(`query = "show variables like 'read_only'", expect = '^read'`, "does not match"),
		works(`query = "show status like 'Uptime'", min = 0`),
		cannotTell(`query = "show status like 'Up%'", min = 0`, "several rows"),
		works(`query = "show variables like 'tx_read_only'", expect = 'OFF'`),
		works("query = 'select @@tx_read_only', expect = 0"),
		works("query = 'select 1 > 2', expect = 0"),
		clearlyNot("query = 'select no from flags'", "false"),
		works("query = 'select yes from flags', expect = 1"),
		cannotTell("query = 'show replica status'", "name it in column"),
		clearlyNot("query = 'show replica status', column = 'Slave_IO_Running', expect = 'Yes'", "does not match"),
		works(`query = "select variable_value from information_schema.session_status where variable_name = 'ssl_version'", expect = 'TLS'`),
	)...)
	s.sees(t, server+"address = 'unix:/run/my/socket'", works("user = 'root'"))
	anyName := strings.NewReplacer("server_name = 'db.test'", "any_name = true")
	s.sees(t, probe+", "+login, works(anyName.Replace(tls)))
	s.run(t, "cat /run/my/log.err; ! grep -i 'aborted' /run/my/log.err").Expect(t, 0)
	s.sees(t, probe,
		broken("password = 'wrong'", "the login was refused"),
		broken("password = 'secret', database = 'absent'", "may not use that database"),
		broken(login+", timeout = 2, query = 'select sleep(600)'", "time"),
	)
	s.until(t, client+`"select count(*) from information_schema.processlist where user = 'probe'" | grep -x 0`)
	s.run(t, client+`"select concat(count(*), '|', nextval(shop.ids)) from shop.migrations"`).Expect(t, 0, "2|1")

	// keepsTrying has an agent fail on TLS more often than the server forgives.
	keepsTrying := func(tls, cause string) {
		agent := s.node.StartAgent(t, "[role.db.probe]\np = { "+probe+", "+login+", "+tls+", retry = '10ms', timeout = 60 }")
		s.until(t, "test $(grep -c \"denied for user 'readyd-tls-check'\" /run/my/log.err) -gt 10")
		agent.Readyd(t, "status", "db").Expect(t, 3, cause)
		agent.Stop(t)
		s.sees(t, probe, works(login))
	}
	keepsTrying(anyName.Replace(wary), "unknown authority")
	s.run(t, client+"shutdown").Expect(t, 0)
	s.until(t, "! pgrep -x mariadbd && rm /run/my/log.err")
	s.sees(t, probe, clearlyNot(login, "connection refused"))
	start("--skip-ssl")
	keepsTrying(tls, "does not offer TLS")
}

func TestADeploymentNeverBecomesSQL(t *testing.T) {
	t.Parallel()
	config := lab.WriteFile(t, filepath.Join(lab.Dir(t), "db.toml"),
		`role.db.probe.p = { type = "sql", system = "postgres", user = "u", query = "select 1 from releases where id = '${deployment}'" }`)
	if r := lab.Host().Readyd(t, "validate", "--config", config); r.Code == 0 || holds(r.String(), "query cannot use ${deployment}") != nil {
		t.Error(r)
	}
}
