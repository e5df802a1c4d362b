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
)

// A proxy's port may lead to MySQL, or to another host, so its configuration says which to ask.

// options returns the value after each use of a flag. nginx joins its arguments into a title.
func (p Process) options(flag string) (values []string) {
	words := strings.Fields(strings.Join(p.Args, " "))
	for i := 1; i < len(words); i++ {
		if words[i-1] == flag {
			values = append(values, words[i])
		}
	}
	return values
}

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

// nginxRelays returns what the listen directives outside the http block name: ports, or "unix:PATH".
// ok is false if there is no http block to be read.
func nginxRelays(main string) (relays []string, ok bool) {
	const mostFiles = 10_000
	tokens := regexp.MustCompile(`#.*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{};]|(?:\$\{\w+\}|[^\s{};])+`)
	var blocks, read []string
	var walk func(file string)
	walk = func(file string) {
		if slices.Contains(read, file) || len(read) > mostFiles {
			return
		}
		read = append(read, file)
		var words []string
		for _, token := range tokens.FindAllString(readSettings(file), -1) {
			switch {
			case token[0] == '#':
				continue
			case token == "{":
				blocks = append(blocks, append(words, "")[0])
				ok = ok || blocks[0] == "http"
			case token == "}":
				blocks = blocks[:max(len(blocks)-1, 0)]
			case token != ";":
				words = append(words, strings.Trim(token, `"'`))
				continue
			case len(words) < 2 || len(blocks) > 0 && blocks[0] == "http":
			case words[0] == "listen":
				relays = append(relays, words[1])
			case words[0] == "include":
				if !filepath.IsAbs(words[1]) {
					words[1] = filepath.Join(filepath.Dir(main), words[1])
				}
				files, _ := filepath.Glob(words[1])
				for _, included := range files {
					walk(included)
				}
			}
			words = nil
		}
	}
	walk(main)
	return relays, ok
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
	socket := ""
	for _, name := range s.Main.options("-f") {
		files, _ := filepath.Glob(name + "/*.cfg")
		for _, file := range append(files, name) {
			if m := regexp.MustCompile(`(?m)^\s*stats\s+socket\s+"?(?:unix@)?(/[^\s"]+)`).FindStringSubmatch(readSettings(file)); m != nil {
				socket = cmp.Or(socket, m[1])
			}
		}
	}
	if socket == "" {
		socket = "/run/haproxy/admin.sock"
		t.off = "Off, since it needs this line in HAProxy's global section: stats socket " + socket
	}
	t.keys = []key{set("type", "tcp"), set("address", "unix:"+socket), set("send", "show info\n"), set("expect", raw(`'(?m)^Stopping: 0$'`))}
	return []table{t}
}
