package discover

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/host/files"
	"github.com/readyd/readyd/internal/host/sockets"
)

// A proxy's port may lead to MySQL, or to another host, so its configuration says which to ask.

func readSettings(name string) string {
	content, _ := files.Read(name, 8<<20)
	return string(content)
}

func nginxConfig(p Process) string {
	given := p.options("-c")
	switch {
	case len(given) > 0 && filepath.IsAbs(given[0]):
		return given[0]
	case len(given) > 0:
		return filepath.Join(append(p.options("-p"), given[0])...)
	}
	if beside := filepath.Join(p.Exe, "../../conf/nginx.conf"); p.Exe != "" && isFile(beside) {
		return beside
	}
	return "/etc/nginx/nginx.conf"
}

// nginxFiles names no folder but nginx's own, since another may hold its logs.
func nginxFiles(p Process) []string {
	file := nginxConfig(p)
	if filepath.Dir(file) == "/etc/nginx" {
		return []string{"/etc/nginx"}
	}
	return []string{file}
}

// eachDirective reads nginx's configuration, with what it includes. outer is the outermost block, or "".
func eachDirective(main string, found func(outer string, words []string)) {
	const mostFiles = 10_000
	tokens := regexp.MustCompile(`#.*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{};]|(?:\$\{\w+\}|[^\s{};])+`)
	var blocks []string
	read := map[string]bool{}
	var walk func(file string)
	walk = func(file string) {
		if read[file] || len(read) > mostFiles {
			return
		}
		read[file] = true
		var words []string
		for _, token := range tokens.FindAllString(readSettings(file), -1) {
			switch {
			case token[0] == '#':
				continue
			case token == "{":
				blocks = append(blocks, firstOf(words))
				found(blocks[0], words)
			case token == "}":
				blocks = blocks[:max(len(blocks)-1, 0)]
			case token != ";":
				words = append(words, strings.Trim(token, `"'`))
				continue
			case len(words) == 2 && words[0] == "include":
				included, _ := filepath.Glob(under(filepath.Dir(main), words[1]))
				for _, next := range included {
					walk(next)
				}
			default:
				found(firstOf(blocks), words)
			}
			words = nil
		}
	}
	walk(main)
}

func firstOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}

// nginxRelays returns what the listen directives outside the http block name: ports, or "unix:PATH".
// ok is false if there is no http block to be read.
func nginxRelays(main string) (relays []string, ok bool) {
	eachDirective(main, func(outer string, words []string) {
		ok = ok || outer == "http"
		if outer != "http" && len(words) > 1 && words[0] == "listen" {
			relays = append(relays, words[1])
		}
	})
	return relays, ok
}

// backends returns the addresses to which a web server or balancer passes requests, as it has them written.
func (p Process) backends() (addresses []string) {
	switch {
	case p.is(nginxNames):
		eachDirective(nginxConfig(p), func(_ string, words []string) {
			if len(words) > 1 && (words[0] == "server" || strings.HasSuffix(words[0], "_pass")) {
				addresses = append(addresses, words[1])
			}
		})
	case p.is("haproxy"):
		for _, m := range regexp.MustCompile(`(?m)^\s*server\s+\S+\s+(\S+)`).FindAllStringSubmatch(haproxySettings(p), -1) {
			addresses = append(addresses, m[1])
		}
	}
	return addresses
}

// leadsTo reports whether a backend's address, such as "http://localhost:8000/api" or "unix:/run/a.sock", is l's.
func leadsTo(backend string, l Listener) bool {
	if _, rest, hasScheme := strings.Cut(backend, "://"); hasScheme {
		backend = rest
	}
	backend = regexp.MustCompile(`^(unix[:@]|ipv[46]@)`).ReplaceAllString(backend, "")
	end := "/"
	if strings.HasPrefix(backend, "/") {
		end = ":"
	}
	backend, _, _ = strings.Cut(backend, end)
	backend, _, _ = strings.Cut(backend, "$")
	e, err := sockets.Parse(backend)
	if err != nil || len(e.Among([]sockets.Listener{l.Listener})) == 0 {
		return false
	}
	return !e.Addr.IsValid() || isOwnAddress(e.Addr)
}

func haproxySettings(p Process) (all string) {
	for _, name := range p.options("-f") {
		name = under(p.Cwd, name)
		inFolder, _ := filepath.Glob(name + "/*.cfg")
		for _, file := range append(inFolder, name) {
			all += readSettings(file) + "\n"
		}
	}
	return all
}

// namesListener reports whether the address of a listen directive, which may end in a range of ports, is l's.
func namesListener(address string, l Listener) bool {
	if socket, ok := strings.CutPrefix(address, "unix:"); ok {
		return socket == l.Path
	}
	from, to, _ := strings.Cut(address[strings.LastIndexByte(address, ':')+1:], "-")
	first, _ := strconv.Atoi(from)
	last, _ := strconv.Atoi(cmp.Or(to, from))
	return first <= int(l.port()) && int(l.port()) <= last
}

func (w *writer) nginx(ctx context.Context, s Service, at []Listener) (tables []table) {
	relays, ok := nginxRelays(nginxConfig(s.Main))
	for _, l := range at {
		if !ok || slices.ContainsFunc(relays, func(address string) bool { return namesListener(address, l) }) {
			tables = append(tables, template(l, "nginx's configuration does not show it to be a web server"))
		} else {
			tables = append(tables, w.unknown(ctx, s, []Listener{l})...)
		}
	}
	return tables
}

func (*writer) haproxy(_ context.Context, s Service, _ []Listener) []table {
	t := table{name: "info", about: "Its event loop answers. The frontends are not asked, since their answers are the backends'."}
	socket := "/run/haproxy/admin.sock"
	if m := regexp.MustCompile(`(?m)^\s*stats\s+socket\s+"?(?:unix@)?(/[^\s"]+)`).FindStringSubmatch(haproxySettings(s.Main)); m != nil {
		socket = m[1]
	} else {
		t.off = "Off, since it needs this line in HAProxy's global section: stats socket " + socket
	}
	t.keys = []key{set("type", "tcp"), set("address", "unix:"+socket), set("send", "show info\n"), set("expect", raw(`'(?m)^Stopping: 0$'`))}
	return []table{t}
}
