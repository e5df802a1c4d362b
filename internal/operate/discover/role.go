package discover

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/probe"
)

type writer struct {
	host  *probe.Host
	out   strings.Builder
	notes []string
	taken []string // the roles' names, in lower case
	// usable means that a role is more than a comment.
	usable bool
}

// Role is what init writes for one service.
type Role struct {
	Name string
	// Document is TOML that holds just this role.
	Document string
	// Notes say what is only a comment in it.
	Notes []string
}

// RoleFor returns the role for a running unit or program, under [RoleName]. If there is none, the error holds [ErrNotRunning].
func RoleFor(ctx context.Context, name string) (Role, error) {
	services, _, err := Find(ctx, []string{name})
	if err != nil {
		return Role{}, err
	}
	if len(services) > 1 {
		return Role{}, fmt.Errorf("%d different services are named %s, such as pid %d and pid %d; readyd init prints a role for each",
			len(services), name, services[0].Main.PID, services[1].Main.PID)
	}
	document, notes, usable := Roles(ctx, services)
	if err := ctx.Err(); err != nil {
		return Role{}, err
	}
	if !usable {
		return Role{}, fmt.Errorf("%s runs, but a role for it would not pass now:\n%s", name, strings.Join(notes, "\n"))
	}
	return Role{RoleName(name), document, notes}, nil
}

// RoleName returns what the role of a unit or program is called.
func RoleName(name string) string {
	const longest = 58 // which leaves room for a port
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".service"), ".socket")
	name = strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(name, "-"), "-")
	return cmp.Or(name[:min(len(name), longest)], "service")
}

// Roles returns TOML with a role for each service. What would not pass now is in it
// as a comment, and in the notes. usable is false if that is true of every role.
func Roles(ctx context.Context, services []Service) (document string, notes []string, usable bool) {
	w := &writer{host: probe.NewHost()}
	defer w.host.Close()
	comment(&w.out, "Written by readyd init from what ran on this host. Each probe passed then, unless it is a comment.")
	for _, s := range services {
		name := RoleName(s.Name)
		hasTwin := slices.ContainsFunc(services, func(other Service) bool { return other.Name == s.Name && other.Main.PID != s.Main.PID })
		if ports := s.ports(); hasTwin && len(ports) > 0 {
			name += "-" + strconv.Itoa(int(ports[0]))
		}
		w.role(ctx, s, freeName(name, &w.taken))
	}
	return w.out.String(), w.notes, w.usable
}

func (w *writer) role(ctx context.Context, s Service, name string) {
	server := recognise(s)
	role, probes := s.roleTable(name, server), w.probes(ctx, s, server)
	if s.Hidden {
		const hidden = "its ports are left out, since only root may see them; run readyd init with sudo"
		role.about, w.notes = "Incomplete: "+hidden+".", append(w.notes, name+": "+hidden)
	}
	if s.hasLookalikeWorker() {
		const alike = "its one worker looks like its master, and would pass if it outlived that; add pidfile"
		probes[0].about, w.notes = probes[0].about+" But "+alike+".", append(w.notes, name+": "+alike)
	}
	var taken []string
	for i := range probes {
		probes[i].name = freeName(probes[i].name, &taken)
		for _, cause := range w.prove(ctx, &probes[i]) {
			w.notes = append(w.notes, fmt.Sprintf("%s: left a check out of the probe %q, since it does not pass now: %s", name, probes[i].name, cause))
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

// freeName adds to taken, in lower case, and returns a name that was not in it.
func freeName(wanted string, taken *[]string) string {
	name := wanted
	for n := 2; slices.Contains(*taken, strings.ToLower(name)); n++ {
		name = wanted + "-" + strconv.Itoa(n)
	}
	*taken = append(*taken, strings.ToLower(name))
	return name
}

func (s Service) roleTable(name string, server server) table {
	t := table{about: fmt.Sprintf("readyd deploy %s --deployment ID -- COMMAND", name)}
	deadline := "1m"
	switch {
	case server.database:
		deadline = "10m"
	case s.Main.is(`java|dotnet|ruby[\d.]*`): // their frameworks may take a minute to start
		deadline = "5m"
	}
	t.keys = []key{
		{name: "deadline", value: deadline, about: "a release that does not work by then has failed"},
		{name: "trial", value: "1m", about: "it must serve this long, no worse than before"},
	}
	ports := s.ports()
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
