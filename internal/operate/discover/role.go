package discover

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/probe"
)

// versioned finds a version or a commit in a path, which the next release will not share.
const versioned = `\d+(\.\d+)+|/(v?\d+|[0-9a-f]{7,})/|\b[0-9a-f]{7,}\.`

type writer struct {
	host  *probe.Host
	out   strings.Builder
	notes []string
	taken []string // the roles' names, in lower case
	// usable means that a role is more than a comment.
	usable bool
}

// Roles returns TOML with a role for each service. What would not pass now is in it
// as a comment, and in the notes. usable is false if that is true of every role.
func Roles(ctx context.Context, services []Service) (document string, notes []string, usable bool) {
	w := &writer{host: probe.NewHost()}
	defer w.host.Close()
	comment(&w.out, "Written by readyd init from what ran on this host. Each probe passed then, unless it is a comment.")
	for _, s := range services {
		w.role(ctx, s, slices.ContainsFunc(services, func(other Service) bool { return other.Name == s.Name && other.Main.PID != s.Main.PID }))
	}
	return w.out.String(), w.notes, w.usable
}

// role writes one role. hasTwin means that the same program runs more than once.
func (w *writer) role(ctx context.Context, s Service, hasTwin bool) {
	listeners, random := s.lasting()
	var ports []uint16
	for _, l := range only(listeners, sockets.TCP) {
		ports = append(ports, l.port())
	}
	subject := s.subject()
	if hasTwin && len(ports) > 0 {
		s.Name += "-" + strconv.Itoa(int(ports[0]))
		if s.Unit == "" && s.Main.mentions(ports[0]) {
			subject = []key{set("type", "process"), set("name", s.Main.program()), set("cmdline", fmt.Sprintf(`\b%d\b`, ports[0]))}
			if title := s.Main.masterTitle(); title != "" {
				subject[2].value = fmt.Sprintf(`^%s.*\b%d\b`, regexp.QuoteMeta(title), ports[0])
			} else if user := s.masterUser(); user != "" {
				subject = append(subject, set("user", user))
			}
		}
	}
	name, server := w.freeName(s.Name), recognise(s)
	role := settings(name, server, ports)
	if s.Hidden {
		const hidden = "its ports are left out, since only root may see them; run readyd init with sudo"
		role.about, w.notes = "Incomplete: "+hidden+".", append(w.notes, name+": "+hidden)
	}

	probes := []table{alive(s, subject, listeners, random)}
	if s.Worker.PID != 0 && s.Main.masterTitle() == "" && s.masterUser() == "" {
		const alike = "its workers look like their master, and would pass if they outlived it; add pidfile"
		probes[0].about, w.notes = probes[0].about+" But "+alike+".", append(w.notes, name+": "+alike)
	}
	probes = append(probes, fresh(s, subject, server)...)
	probes = append(probes, w.protocol(ctx, s, server, only(listeners, sockets.TCP, sockets.Unix))...)
	for i := range probes {
		for _, cause := range w.prove(ctx, &probes[i]) {
			w.notes = append(w.notes, fmt.Sprintf("%s: part of the probe %s is a comment: %s", name, probes[i].name, cause))
		}
	}
	if probes[0].off != "" {
		// Without it, the others could pass on any program that has the port.
		role.off = "Off, since its first probe does not pass now."
		for i := range probes {
			probes[i].off = cmp.Or(probes[i].off, "Off, as the role is.")
		}
	}
	w.usable = w.usable || role.off == ""
	w.out.WriteString("\n")
	role.write(&w.out, "role."+name)
	for _, p := range probes {
		w.out.WriteString("\n")
		p.write(&w.out, "role."+name+".probe."+p.name)
	}
}

func (w *writer) freeName(wanted string) string {
	base := strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(wanted, "-"), "-")
	base = cmp.Or(base[:min(len(base), 58)], "service")
	name := base
	for n := 2; slices.Contains(w.taken, strings.ToLower(name)); n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	w.taken = append(w.taken, strings.ToLower(name))
	return name
}

func settings(name string, server server, ports []uint16) table {
	t := table{about: fmt.Sprintf("readyd deploy %s --deployment ID -- COMMAND", name)}
	deadline := "1m"
	if server.database {
		deadline = "10m"
	}
	t.keys = []key{
		{name: "deadline", value: deadline, about: "a release that is not ready by then has failed"},
		{name: "settle", value: "10s", about: "it must pass, with no restart, for this long"},
	}
	if len(ports) == 0 || server.login {
		return t
	}
	t.keys = append(t.keys, key{name: "ports", value: ports, about: "deploy waits for their clients to leave"})
	if server.database {
		t.keys = append(t.keys, key{name: "linger", value: "5s", about: "but not long: pooled connections never do"})
		return t
	}
	t.keys = append(t.keys, key{name: "notice", value: "5s", off: "Behind a load balancer, set the time that it needs to see a hold:"})
	return t
}

// subject returns the keys that name the service.
func (s Service) subject() []key {
	if s.Unit != "" {
		return []key{set("type", "service"), set("name", strings.TrimSuffix(s.Unit, ".service"))}
	}
	keys := []key{set("type", "process"), set("name", s.Main.program())}
	if title := s.Main.masterTitle(); title != "" {
		return append(keys, key{name: "cmdline", value: "^" + regexp.QuoteMeta(title), about: "its workers can outlive it"})
	}
	if user := s.masterUser(); user != "" {
		keys = append(keys, key{name: "user", value: user, about: "not its workers, which can outlive it"})
	}
	if script := s.Main.script(); script != "" {
		parts := regexp.MustCompile(versioned).Split(path.Base(script), -1)
		for i := range parts {
			parts[i] = regexp.QuoteMeta(parts[i])
		}
		keys = append(keys, set("cmdline", "[ /]"+strings.Join(parts, `\S+`)+"( |$)"))
	}
	return keys
}

// masterUser returns the main process's user, if its workers have another.
func (s Service) masterUser() string {
	main, _ := procfs.ReadStatus(s.Main.PID)
	if worker, err := procfs.ReadStatus(s.Worker.PID); err != nil || worker.UID == main.UID {
		return ""
	}
	return main.UID
}

func alive(s Service, subject []key, listeners []Listener, random []uint16) table {
	t := table{name: "process", about: "It runs.", keys: slices.Clone(subject)}
	if s.Unit != "" {
		t.name, t.keys = "unit", append(t.keys, key{name: "timeout", value: "15s", about: "systemd is silent during a daemon-reload"},
			key{name: "retry", value: "1s", about: "systemd tells of a change by itself"})
	}
	var listens []any
	for _, l := range listeners {
		if l.Network == sockets.TCP {
			listens = append(listens, l.port())
		} else {
			listens = append(listens, sockets.Endpoint{Network: l.Network, Port: l.port(), Path: l.Path}.String())
		}
	}
	if len(listens) > 0 {
		t.keys = append(t.keys, extra("listens", listens, "it holds these, and nothing else does"))
	}
	if len(random) > 0 {
		t.about += fmt.Sprintf(" It also listens on %v, which the kernel may have picked at random.", random)
	}
	return t
}

// fresh returns the probes that show that a change took effect.
func fresh(s Service, subject []key, server server) []table {
	t := table{
		name: "release",
		about: "The change took effect. This gates a deploy or a boot and then rests, so that " +
			"an update to a library does not take a whole pool out of service.",
		keys: append(slices.Clone(subject), set("phase", "start")),
	}
	if s.Main.PID != 0 {
		t.keys = append(t.keys, extra("current", true, "it runs the program and libraries that are on disk"))
	}
	if code := s.Main.code(); len(code) > 0 {
		t.keys = append(t.keys, extra("newer_than", code, "it has restarted since these changed"))
	}
	if server.reloads != nil {
		t.keys = append(t.keys, extra("reloaded", server.reloads(s.Main), "the last reload was not refused"))
	}
	enabled := extra("enabled", true, "it starts at boot")
	if s.Unit != "" {
		t.keys = append(t.keys, enabled, key{name: "timeout", value: "30s", about: "for these, systemd reads its files"}, set("retry", "1s"))
	} else if script := "/etc/init.d/" + s.Main.program(); !systemd.Booted() && isFile(script) {
		return []table{t, {name: "boot", about: "Its init script agrees.", keys: []key{
			set("type", "service"), set("name", s.Main.program()), set("phase", "start"), enabled,
		}}}
	}
	return []table{t}
}

// code returns the files whose replacement "current" cannot see: a script, and a
// program that was started through a link.
func (p Process) code() (files []string) {
	if len(p.Args) == 0 {
		return nil
	}
	file := p.script()
	if file == "" && p.Exe != "" && path.Base(p.Args[0]) == path.Base(p.Exe) && p.Args[0] != p.Exe && !regexp.MustCompile(`^/s?bin/`).MatchString(p.Args[0]) {
		file = p.Args[0]
	}
	if path.IsAbs(file) && isFile(file) && !regexp.MustCompile(versioned).MatchString(file) {
		files = append(files, file)
	}
	return files
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
