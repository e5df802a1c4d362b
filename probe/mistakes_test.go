package probe

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/readyd/readyd/readiness"
)

func TestMistakesInTheKeysOfFilesAndServers(t *testing.T) {
	const file, disk, sql = "type='file'; path='/a'; ", "type='disk'; path='/'; ", "type='sql'; system='mysql'; user='u'; "
	for keys, want := range map[string]string{
		"type='file'":                                 "path is missing",
		file + "mode='u+rw'":                          "octal digits",
		file + "mode=''":                              "mode is empty",
		file + "owner=''":                             "owner is empty",
		file + "target=''":                            "target is empty",
		file + "sha256='d41d8cd9'":                    "64 hex digits",
		file + "kind='directory'; expect='x'":         "no content",
		file + "max_age=0":                            "too short",
		"type='file'; path='/a/*.lock'; negate=true":  "always pass",
		disk + "mounted=false":                        "check nothing",
		disk + "writable='no'":                        "check nothing",
		disk + "min_free=10":                          "size or share",
		disk + "min_free='110%'":                      "size or share",
		disk + "min_free='-1%'":                       "size or share",
		disk + "min_free='lots'":                      "size or share",
		disk + "min_free=['1G', '5%']":                "one size or share",
		"type='package'; name='php*'":                 "exact name",
		"type='package'; name=['--all']":              "exact name",
		"type='package'; name='a'; version=''":        "version is empty",
		"type='package'; name='a'; version='>1'":      "one exact version",
		"type='sql'; system='postgres'":               "user is missing",
		sql + "min=1":                                 "add query",
		sql + "query='drop table t'":                  "must only read",
		sql + "query='select ${deployment}'":          "cannot use ${deployment}",
		sql + "address='u:p@db'":                      "no login",
		"type='redis'; user='u'":                      "password is missing",
		"type='package'; name='a'; version='>= '":     "the least",
		file + "forbid=['a', '']":                     "empty regexp",
		file + "expect=[]":                            "expect is empty",
		sql + "query='show slave status'; column='a'": "add expect",
		sql + "query='select @@max_statement_time'":   "@@global.max_statement_time",
		"type='sql'; system='postgres'; user='u'; query=\"select current_setting('transaction_read_only')\"": "write SHOW transaction_read_only",
		"type='grpc'":                      "address is missing",
		"type='dns'; name='10.0.0.1'":      "PTR",
		"type='dns'; name='http://db'":     "DNS name",
		"type='dns'; name=' '":             "DNS name",
		"type='dns'; name='db'; server=''": "server must be",
	} {
		if _, err := loadKeys(t, NewHost(), strings.ReplaceAll(keys, "; ", "\n")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestADeploymentCannotLeaveItsFolder(t *testing.T) {
	dir := t.TempDir()
	saveFile(t, dir+"/x/release/1..4", "")
	saveFile(t, dir+"/x/v", "")
	succeeds(t, os.Symlink("x", dir+"/current"))
	site := serveHTTPOn(t, listenLocally(t), echoRequest)
	file, page := newSubject(t, "type = 'file'", keyIs("path", dir+"/x/${deployment}")), newSubject(t, httpType, keyIs("url", site+"/x/${deployment}"))
	link := newSubject(t, "type = 'file'", keyIs("path", dir+"/current"), "target = 'x/${deployment}'")
	for _, s := range []*subject{file, page, link} {
		for _, s.in.Deployment = range []string{"..", "a/../v", ".", "/", "./", "//", "/v", "..;"} {
			s.gives(t, readiness.Unknown, "another path")
		}
	}
	whole := newSubject(t, "type = 'file'", keyIs("path", dir+"/current"), "target = '${deployment}'")
	for s, id := range map[*subject]string{file: "release/1..4", page: "release/1..4", whole: dir + "/x"} {
		s.in.Deployment = id
		s.passes(t)
	}
}

func TestDNSComparesPlainNamesAsNames(t *testing.T) {
	for _, c := range []struct {
		record, expect, answer string
		want                   bool
	}{
		{"CNAME", "b.test", "db.test.", false},
		{"CNAME", "db.test", "db.test.example.", false},
		{"CNAME", "db.test", "db-test.", false},
		{"CNAME", "DB.test", "db.test.", true},
		{"PTR", "db.test.", "db.test.", true},
		{"NS", `^NS\d\.test$`, "ns1.test.", true},
		{"MX", "mail.test", "10 mail.test.", true},
		{"MX", "10 mail.test", "110 mail.test.", false},
		{"SRV", "5432 db.test", "0 5 5432 db.test.", true},
		{"TXT", "spf1", "v=spf1 -all", true},
	} {
		p := newSubject(t, "type = 'dns'", "name = 'a.test'", keyIs("record", c.record), keyIs("expect", c.expect)).checker.(*dnsProbe)
		if p.matches(c.answer) != c.want {
			t.Errorf("want %+v", c)
		}
	}
}

func TestExpectHeadersSeesThemAsSent(t *testing.T) {
	url := keyIs("url", "http://"+talkOn(t, listenLocally(t), answerWith("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"+
		"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\nTrailer: X-Sum\r\nContent-Length: 2\r\nPragma: no-cache\r\n\r\n"+
		"2\r\nok\r\n0\r\nX-Sum: 1\r\n\r\n")))
	for _, header := range []string{"Connection = 'close'", "transfer-encoding = 'chunked'", "Trailer = 'X-Sum'", "Content-Length = '2'"} {
		seesIt.with(t, "", httpType, url, "expect = '^ok$'", "expect_headers = { "+header+" }")
	}
	for _, name := range []string{"Cache-Control", "Link"} {
		seesItIsNot.with(t, "is missing", httpType, url, "expect_headers = { "+name+" = '.*' }")
	}
}

func TestKeysThatCouldPassByMistakeAreRefused(t *testing.T) {
	const run, hidden, class, alone, inClear = "type = 'exec'; ", "hides its errors", "inside [ ]", "list a number beside it", "write tls = false"
	const metric, redis, member = "type = 'metric'; url = 'http://a'; ", "type = 'redis'; password = 'p'; ", "type = 'quorum'; size = 3; user = 'u'; password = 'p'; "
	for keys, want := range map[string]string{
		run + "negate = true; command = 'grep -q x /f 2>/dev/null'":            hidden,
		run + "negate = true; command = 'pgrep x >/dev/null 2>&1'":             hidden,
		run + "negate = true; command = ['bash', '-c', 'ls /f &> /dev/null']":  hidden,
		run + "negate = true; command = ['grep', '-qs', 'x', '/f']":            hidden,
		run + "codes = [1]; command = 'grep -q x /f 2>&-'":                     hidden,
		run + "forbid = 'x'; command = 'cat /f 2>/dev/null | sort'":            hidden,
		run + "negate = true; command = 'pgrep -s 1 x >/dev/null'":             "",
		run + "command = 'grep -q x /f 2>/dev/null'":                           "",
		run + "command = 'true'; expect = '[${deployment}]'":                   class,
		run + "command = 'true'; expect = '\\[${deployment}] [a-z]'":           "",
		run + `command = 'true'; expect = "\bok"`:                              "single quotes",
		run + `command = "if true\nthen false"`:                                "not valid for the shell",
		"type = 'tcp'; address = 'a:1'; tls = { ca = '/ca', insecure = true }": "ca checks nothing",
		"type = 'tcp'; address = 'a:1'; tls = { any_name = true }":             "add ca",
		"type = 'process'; name = 'php*'; negate = true":                       "always passes",
		"type = 'service'; name = 'a'; enabled = false":                        "checks nothing",

		metric + "select = 'errors'; per = 'all'; max = '2x'":                     alone,
		metric + "select = 't_seconds_bucket{le=\"1\"}'; per = 'all'; min = '1x'": alone,
		"type = 'log'; path = '/l'; forbid = 'E'; per = '.'; max = ['2x', '3x']":  alone,
		"type = 'log'; path = '/l'; forbid = 'E'; max = '2x'":                     alone,
		metric + "select = 'errors'; per = 'all'; max = ['1%', '2x']":             "",
		metric + "select = 't_seconds_sum'; per = 't_seconds_count'; max = '2x'":  "",
		metric + "select = 'jobs'; per = '1s'; min = '0.5x'":                      "",

		redis + "address = 'cache'":                                                  inClear,
		redis + "address = '192.0.2.1:6379'":                                         inClear,
		redis + "address = 'cache'; tls = false":                                     "",
		redis + "address = 'cache'; tls = true":                                      "",
		redis + "address = '[::1]'":                                                  "",
		redis + "address = 'unix:/run/redis'":                                        "",
		"type = 'redis'; address = 'cache'":                                          "",
		member + "system = 'rabbitmq'; address = 'mq1'":                              inClear,
		member + "system = 'zookeeper'; address = 'zk1'":                             inClear,
		member + "system = 'etcd'; address = 'http://etcd1'":                         "",
		member + "system = 'galera'; address = 'db1'":                                "",
		"type = 'sql'; system = 'mysql'; user = 'u'; password = 'p'; address = 'db'": "",
	} {
		_, err := loadKeys(t, NewHost(), strings.ReplaceAll(keys, "; ", "\n"))
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngave %v, want %q", keys, err, want)
		}
	}
}
