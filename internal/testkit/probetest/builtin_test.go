package probetest

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/readyd/readyd/probe"
)

func TestEveryBuiltinTypeConforms(t *testing.T) {
	entries := map[string]Entry{
		"compare":  compareEntry(),
		"disk":     diskEntry(),
		"dns":      dnsEntry(),
		"exec":     execEntry(),
		"file":     fileEntry(),
		"grpc":     grpcEntry(),
		"http":     httpEntry(""),
		"log":      logEntry(),
		"mark":     {Sound: Fixed(""), Input: probe.Input{Marked: true}},
		"metric":   metricEntry(""),
		"package":  packageEntry(),
		"peers":    peersEntry(),
		"process":  processEntry(),
		"quorum":   quorumEntry("system = 'patroni'", "HTTP/1.1 200 OK\r\n\r\n"),
		"redis":    redisEntry(),
		"service":  serviceEntry(),
		"snapshot": snapshotEntry(),
		"sql":      sqlEntry("postgres", "R\x00\x00\x00\x08\x00\x00\x00\x00"),
		"tcp":      tcpEntry(),
	}
	for name := range probe.Builtin() {
		t.Run(name, func(t *testing.T) { Run(t, probe.Builtin(), name, entries[name]) })
	}
}

func TestOtherProtocolsOfATypeConform(t *testing.T) {
	t.Run("h2", func(t *testing.T) { Run(t, probe.Builtin(), "http", Entry{At: httpEntry("protocol = 'h2'").At}) })
	for keys, greeting := range map[string]string{
		"system = 'galera'": "\xff\xff\xff\x00", "system = 'sentinel'\nmaster = 'm'": "+", "system = 'zookeeper'": "Zookeeper version: ",
	} {
		t.Run(keys, func(t *testing.T) { Run(t, probe.Builtin(), "quorum", quorumEntry(keys, greeting)) })
	}
}

func execEntry() Entry {
	run := func(line string) Keys { return Fixed(fmt.Sprintf("command = %q\nenv = { TOKEN = %q }", line, Secret)) }
	return Entry{
		Sound:  run("echo $TOKEN"),
		Absent: run("echo $TOKEN; exit 1"),
		Hung:   run("sleep 600 & sleep 600"),
		Unclear: map[string]Keys{
			"missing": run("/no/such/program " + Secret),
			"endless": Fixed("command = 'yes " + Secret + " | head -c 2000000'\nexpect = 'ok'"),
		},
	}
}

func httpEntry(more string) Entry {
	at := func(_ *testing.T, address string) string {
		return fmt.Sprintf("url = 'http://%s/?token=%s'\nuser = 'u'\npassword = %[2]q\nheaders = { X-Key = %[2]q }\n%s", address, Secret, more)
	}
	answering := func(status int) Keys {
		return func(t *testing.T) string {
			return at(t, Serve(t, func(conn net.Conn) {
				if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\n\r\n%[2]s", status, Secret)
				}
			}))
		}
	}
	return Entry{At: at, Greeting: "HTTP/1.1 200 OK\r\n\r\n", Sound: answering(200), Absent: answering(404), Unclear: map[string]Keys{"login refused": answering(401)}}
}

func tcpEntry() Entry {
	return Entry{
		At: func(_ *testing.T, address string) string {
			return fmt.Sprintf("address = %q\nsend = %q\nexpect = '^ok'", address, Secret)
		},
		Sound:  func(t *testing.T) string { return fmt.Sprintf("address = %q", Serve(t, func(net.Conn) {})) },
		Absent: Fixed(fmt.Sprintf("address = %q", Closed())),
	}
}

func quorumEntry(system, greeting string) Entry {
	at := func(_ *testing.T, address string) string {
		return fmt.Sprintf("%s\nsize = 3\naddress = %q\nuser = 'u'\npassword = %q", system, address, Secret)
	}
	return Entry{At: at, Greeting: greeting, Absent: Fixed(at(nil, Closed()))}
}

func peersEntry() Entry {
	return Entry{ManyServers: true, Greeting: "HTTP/1.1 200 OK\r\n\r\n", At: func(_ *testing.T, address string) string {
		return fmt.Sprintf("role = 'db'\nnodes = [%q]\ntoken = %q\ninsecure = true", address, Secret)
	}}
}

func serviceEntry() Entry {
	status := func(line string) Keys {
		return func(t *testing.T) string {
			return fmt.Sprintf("manager = 'sysv'\nscript = %q", Save(t, "#!/bin/sh\necho "+Secret+"\n"+line+"\n"))
		}
	}
	return Entry{
		Sound: status("exit 0"), Absent: status("exit 3"), Hung: status("sleep 600"),
		Unclear: map[string]Keys{"cannot tell": status("exit 4"), "syntax error": status("if then")},
	}
}
