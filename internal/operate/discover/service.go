// Package discover writes roles for what runs on this host. It changes nothing,
// and tries each probe before it writes it.
package discover

import (
	"cmp"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/sockets"
)

// Service is a unit or a program that runs.
type Service struct {
	// Name is what its role is named after.
	Name string
	// Unit is "" for a program that has no unit of its own.
	Unit string
	// Main has no PID for a unit without a process.
	Main      Process
	Listeners []Listener
	// Worker is a child that shares a listener with a program's Main, if there is one.
	Worker Process
	// Hidden means that readyd may not see which sockets it holds.
	Hidden bool
}

// Process is what tells one program from another.
type Process struct {
	procfs.Stat
	Exe  string // "" if it cannot be read
	Args []string
}

// Listener is a socket of a Service.
type Listener struct {
	sockets.Listener
	// Holder is its oldest process: systemd for a service that has not been started yet.
	Holder Process
}

func readProcess(stat procfs.Stat) Process {
	exe, _, _ := procfs.ReadExe(stat.PID)
	args, _ := procfs.ReadArgs(stat.PID)
	return Process{stat, exe, strings.FieldsFunc(args, func(r rune) bool { return r == 0 })}
}

// is reports whether a regexp matches the whole name of the process or of its program.
func (p Process) is(names string) bool {
	pattern := regexp.MustCompile("^(" + names + ")$")
	return pattern.MatchString(p.Name) || pattern.MatchString(path.Base(p.Exe))
}

// program returns the name by which a process probe finds p.
func (p Process) program() string {
	const kernelNameLength = 15
	if name := p.retitled(); name != "" {
		return name
	}
	if len(p.Name) == kernelNameLength {
		for _, file := range append(slices.Clone(p.Args[:min(len(p.Args), 3)]), p.Exe) {
			if full := path.Base(file); strings.HasPrefix(full, p.Name) && !strings.Contains(full, " ") {
				return full
			}
		}
	}
	return p.Name
}

// retitled returns the first word of a title, such as "gunicorn: master [shop]",
// whose start has become the kernel's name for p. Otherwise it returns "".
func (p Process) retitled() string {
	if len(p.Args) == 0 || !strings.HasPrefix(p.Args[0], p.Name) || strings.HasPrefix(path.Base(p.Exe), p.Name) {
		return ""
	}
	first, _, spaced := strings.Cut(p.Args[0], " ")
	first = strings.TrimSuffix(first, ":")
	if !spaced || first == p.Name {
		return ""
	}
	return path.Base(first)
}

// masterTitle returns how the title of p's master starts, or "" if it is not known to have one.
func (p Process) masterTitle() string {
	line := strings.Join(p.Args, " ")
	if worker := regexp.MustCompile(`^(nginx|gunicorn|php-fpm): (worker|pool|cache) `).FindStringSubmatch(line); worker != nil {
		return worker[1] + ": master"
	}
	return regexp.MustCompile(`^\S+: master\b|^unicorn\S* master\b`).FindString(line)
}

// script returns the file or module that an interpreter runs, or "".
func (p Process) script() string {
	if !p.is(`(python|pypy|ruby|perl|php|lua)[\d.]*|node|nodejs|bun|deno|java|dotnet|(ba|da)?sh`) {
		return ""
	}
	for i := 1; i < len(p.Args); i++ {
		switch arg := p.Args[i]; {
		case arg == "-c" || arg == "-e":
			return ""
		case slices.Contains([]string{"-cp", "-classpath", "-p", "-W", "-X", "-I", "-r", "-S", "-d", "-t", "--require"}, arg):
			i++
		case !strings.HasPrefix(arg, "-") && arg != "run":
			return arg
		}
	}
	return ""
}

// title returns what an operator would call p.
func (p Process) title() string {
	script := path.Base(p.script())
	if script == "." {
		return p.program()
	}
	return regexp.MustCompile(`(-\d.*)?\.(py|rb|pl|php|lua|[mc]?js|ts|jar|dll|sh)$`).ReplaceAllString(script, "")
}

// mentions reports whether the port is on p's command line.
func (p Process) mentions(port uint16) bool {
	return regexp.MustCompile(`\b` + strconv.Itoa(int(port)) + `\b`).MatchString(strings.Join(p.Args, " "))
}

func (l Listener) port() uint16 { return l.Address.Port() }

// target returns the address at which l is reached without leaving this host. With
// ip_nonlocal_bind, a server can listen on an address that another host has.
func (l Listener) target() (address string, ok bool) {
	switch addr := l.Address.Addr(); {
	case l.Network == sockets.Unix:
		return "unix:" + l.Path, true
	case addr.IsUnspecified():
		loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
		if len(sockets.Endpoint{Network: l.Network, Addr: loopback, Port: l.port()}.Among([]sockets.Listener{l.Listener})) == 0 {
			loopback = netip.IPv6Loopback()
		}
		return netip.AddrPortFrom(loopback, l.port()).String(), true
	case addr.IsLoopback():
		return l.Address.String(), true
	}
	own, _ := net.InterfaceAddrs()
	return l.Address.String(), slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == l.Address.Addr()
	})
}

// lasting splits off the ports that the next start will probably not have. It keeps one
// listener for each port, and Unix sockets only for a service that has no TCP port.
func (s Service) lasting() (kept []Listener, random []uint16) {
	all := slices.Clone(s.Listeners)
	sort.Slice(all, func(i, j int) bool {
		a, b := all[i], all[j]
		return cmp.Or(cmp.Compare(a.Network, b.Network), cmp.Compare(a.port(), b.port()), cmp.Compare(a.Path, b.Path),
			cmp.Compare(distance(a), distance(b)), a.Address.Compare(b.Address)) < 0
	})
	all = slices.CompactFunc(all, func(a, b Listener) bool { return a.Network == b.Network && a.port() == b.port() && a.Path == b.Path })
	tcp := len(only(all, sockets.TCP))
	first, last := sockets.EphemeralPorts()
	for _, l := range all {
		picked := l.port() >= first && l.port() <= last && !l.Holder.mentions(l.port())
		switch {
		case l.Network == sockets.Unix && (tcp > 0 || !path.IsAbs(l.Path) || strings.HasPrefix(l.Path, "/tmp/") || strings.Contains(path.Base(l.Path), strconv.Itoa(s.Main.PID))):
		case l.Network == sockets.UDP && picked: // a client's
		case l.Network == sockets.TCP && picked && tcp > 1:
			random = append(random, l.port())
		default:
			kept = append(kept, l)
		}
	}
	return kept, random
}

func only(all []Listener, networks ...string) []Listener {
	return slices.DeleteFunc(slices.Clone(all), func(l Listener) bool { return !slices.Contains(networks, l.Network) })
}

// distance puts the listeners first that loopback reaches.
func distance(l Listener) int {
	if addr := l.Address.Addr(); addr.IsLoopback() || addr.IsUnspecified() {
		return 0
	}
	return 1
}
