package discover

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
)

// server is what is known of one kind of program.
type server struct {
	// names is a regexp for its processes.
	names string
	// database marks one that may start slowly, and whose clients stay connected.
	database bool
	// login marks the way in of whoever deploys, whose connection is not to be waited for.
	login bool
	// port is the one to ask, if it has several.
	port uint16
	// reloads returns the files that it takes up without a restart.
	reloads func(Process) []string
	// probes is given the listeners that may be connected to, at least one.
	probes func(w *writer, ctx context.Context, s Service, at []Listener) []table
}

const (
	mysqlNames = `(mariadbd|mysqld)([-_].*)?`
	nginxNames = `nginx|openresty|angie`
)

// relays pass a connection on, to a server that may be MySQL or on another host.
const relays = `docker-proxy|rootlessport|conmon|slirp4netns|pasta.*|socat|n?cat|stunnel\d*|systemd-socket-.*|x?inetd|kubectl|kube-proxy|` +
	`proxysql|mysqlrouter|maxscale|pgbouncer|pgpool|cloud.sql.proxy|envoy|qemu-.*`

// isStock is true of a server that nobody deploys their own code in.
func (s server) isStock() bool { return s.names != "" || s.database }

func recognise(s Service) server {
	for _, known := range []server{
		{names: nginxNames, probes: (*writer).nginx, reloads: nginxFiles},
		{names: "haproxy", probes: (*writer).haproxy},
		{names: "postgres|postmaster", database: true, port: 5432, probes: (*writer).postgres},
		{names: mysqlNames, database: true, port: 3306, probes: (*writer).mysql},
		{names: "(redis|valkey)-(server|sentinel)", database: true, port: 6379, probes: (*writer).redis},
		{names: "etcd", database: true, port: 2379, probes: (*writer).etcd},
		{names: "sshd|dropbear", login: true, port: 22, probes: (*writer).ssh},
	} {
		if s.Main.is(known.names) || slices.ContainsFunc(s.Listeners, func(l Listener) bool { return l.Holder.is(known.names) }) {
			return known
		}
	}
	// MySQL under another name still has its socket.
	if slices.ContainsFunc(s.Listeners, func(l Listener) bool { return strings.Contains(l.Path, "mysql") || strings.Contains(l.Path, "mariadb") }) {
		return server{database: true, port: 3306, probes: (*writer).mysql}
	}
	return server{probes: (*writer).unknown}
}

// protocol returns the probes that talk to the service.
func (w *writer) protocol(ctx context.Context, s Service, known server, listeners []Listener) []table {
	var usable []Listener
	var tables []table
	for _, l := range listeners {
		switch _, local := l.target(); {
		case l.Holder.PID == 1 && l.Holder.is("systemd"):
			tables = append(tables, template(l, "a connection would start the service"))
		case !local:
			tables = append(tables, template(l, "this host does not have that address"))
		case l.Holder.is(relays):
			tables = append(tables, template(l, "the connection would be passed on"))
		case l.Holder.is(mysqlNames+"|haproxy") && !l.Holder.is(known.names): // one unit may run several servers
			tables = append(tables, template(l, "it is "+l.Holder.program()+"'s, where a connection could do harm"))
		case l.port() == known.port && l.port() != 0:
			usable = slices.Insert(usable, 0, l)
		default:
			usable = append(usable, l)
		}
	}
	if len(usable) > 0 {
		tables = append(known.probes(w, ctx, s, usable), tables...)
	}
	return tables
}

func address(l Listener) string {
	target, _ := l.target()
	return target
}

// template is the comment for a listener that is not asked.
func template(l Listener, why string) table {
	return table{name: "reply", off: fmt.Sprintf("Nothing asks %s: %s. Fill in a request that shows that it works.", address(l), why), keys: []key{
		set("type", "tcp"), set("address", address(l)), set("send", "PING\r\n"), set("expect", "^PONG"),
	}}
}

func passwordIn(file string) key {
	return set("password", raw(`{ file = "/etc/readyd/`+file+`.password" }`))
}

func sqlLogin(system string, l Listener, account string, more ...key) table {
	return table{name: "query", off: "Off, since it needs a login. Make one, as with " + account + ", and put its password in the file.", keys: append([]key{
		set("type", "sql"), set("system", system), set("address", address(l)), set("user", "readyd"), passwordIn(system),
	}, more...)}
}

func (*writer) postgres(_ context.Context, _ Service, at []Listener) []table {
	host, port := filepath.Dir(at[0].Path), strings.TrimPrefix(filepath.Ext(at[0].Path), ".")
	if at[0].Path == "" {
		host, port, _ = net.SplitHostPort(address(at[0]))
	}
	program := "pg_isready"
	if found, _ := filepath.Glob("/usr/pgsql-*/bin/pg_isready"); len(found) > 0 { // the PostgreSQL project's RPMs
		program = found[len(found)-1]
	}
	return []table{{
		name: "accepting", about: "It takes clients, and is not starting, recovering or stopping.",
		keys: []key{set("type", "exec"), set("command", []string{program, "-h", host, "-p", port, "-U", "postgres"})},
	}, sqlLogin("postgres", at[0], "createuser --pwprompt readyd", set("database", "postgres"))}
}

func (*writer) mysql(_ context.Context, _ Service, at []Listener) []table {
	t := sqlLogin("mysql", at[0], "CREATE USER readyd@localhost IDENTIFIED BY '…'")
	t.about = "Never point a tcp probe at this server: it blocks a host that keeps connecting without logging in."
	return []table{t}
}

func (w *writer) redis(ctx context.Context, s Service, at []Listener) []table {
	ping := func(about, expect string) table {
		return table{name: "ping", about: about, keys: []key{
			set("type", "tcp"), set("address", address(at[0])), set("send", "PING\r\nQUIT\r\n"), set("expect", raw(expect)),
		}}
	}
	if s.Main.is(".*-sentinel") || slices.ContainsFunc(s.Main.Args, func(arg string) bool { return strings.Contains(arg, "[sentinel]") }) {
		return []table{ping("The Sentinel answers. A quorum probe can also count its peers.", `'^(\+PONG|-NOAUTH)'`)}
	}
	data := table{name: "data", about: "It has loaded its data, and a replica is in step with its master.", keys: []key{
		set("type", "redis"), set("address", address(at[0])),
	}}
	locked := ping("It answers, if only to ask for the password.", `'^(\+PONG|-NOAUTH)'`)
	if w.try(ctx, ping("", `'^-NOAUTH'`).keys) != "" {
		return []table{data}
	}
	data.off, data.keys = "Off, since it needs a login. Put the password in the file.", append(data.keys, passwordIn("redis"))
	return []table{locked, data}
}

func (w *writer) etcd(ctx context.Context, _ Service, at []Listener) []table {
	const about = "It has a leader and no alarm. For rolling restarts, add a quorum probe and a drain table."
	for _, l := range at {
		if site, ok := findSite(ctx, l, "/health"); ok && site.get(ctx, "/health").status != 404 {
			return []table{site.probe("health", about, "/health", set("json", raw(`{ health = "true" }`)))}
		}
	}
	return []table{{name: "health", about: about, off: "Off, since no port answers without a client certificate.", keys: []key{
		set("type", "http"), set("url", "https://"+address(at[0])+"/health"), set("json", raw(`{ health = "true" }`)),
		set("tls", raw(`{ ca = "/etc/etcd/ca.pem", cert = "client.pem", key = "client.key" }`)),
	}}}
}

func (*writer) ssh(_ context.Context, _ Service, at []Listener) []table {
	return []table{{name: "greeting", about: "It greets a client. It logs each run, so they are few.", keys: []key{
		set("type", "tcp"), set("address", address(at[0])), set("expect", "^SSH-"), set("interval", "1m"), set("retry", "3s"),
	}}}
}

// unknown looks for HTTP, on the ports where a request can do no harm.
func (w *writer) unknown(ctx context.Context, _ Service, at []Listener) (tables []table) {
	const mostPorts = 8
	for _, l := range at[:min(len(at), mostPorts)] {
		switch {
		case isMySQLPort(l.port()):
			tables = append(tables, template(l, "it may be MySQL, which blocks a host that connects without logging in"))
		case l.Holder.is("p910nd|lpd"):
			tables = append(tables, template(l, "a request would be printed"))
		default:
			tables = append(tables, pages(ctx, l)...)
		}
	}
	return tables
}

// isMySQLPort includes those of Galera, ProxySQL and MySQL Router.
func isMySQLPort(port uint16) bool {
	return port >= 3306 && port <= 3309 || slices.Contains([]uint16{33060, 33061, 33062, 4567, 4568, 6032, 6033, 6446, 6447}, port)
}
