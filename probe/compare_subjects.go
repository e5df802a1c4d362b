package probe

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/accounts"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/internal/traffic/compare/gather"
)

// Introduce tells the probes of one role about each other, so that a comparison looks at
// what the others do. built holds what [Types.New] made of each of the role's probes.
func Introduce(role *config.Role, built []*Probe) {
	for i, p := range built {
		c, ok := p.checker.(*compareProbe)
		if !ok {
			continue
		}
		listed := c.service.Subjects
		c.service.Subjects = nil
		var known []string
		// The service itself comes first, and then what only gates a start, such as its workers.
		for _, always := range []bool{true, false} {
			for j, other := range role.Probes {
				if always == (other.Phase == config.Always) {
					c.meet(built[j], other.Table, &known)
				}
			}
		}
		for _, subject := range listed {
			c.addSubject(subject)
		}
		if len(c.service.Subjects) == 0 {
			role.Probes[i].Table.Errorf("", "nothing says what to compare; give the role a service or process probe, or add services or processes")
		}
	}
}

// meet takes up what another probe looks at. known has the processes that others have described.
func (p *compareProbe) meet(other *Probe, keys *config.Table, known *[]string) {
	if other.negate {
		return
	}
	switch o := other.checker.(type) {
	case *unitProbe:
		p.addSubject(gather.Subject{Name: o.name, Unit: o.name, MayRest: other.Optional})
	case *initScriptProbe:
		name := path.Base(o.path)
		subject := p.processSubject(name, roleDaemon{pidfile: o.pidfile, filter: &procs.Filter{Name: name}}, nil, "")
		subject.MayRest = other.Optional || o.pidfile == "" // its daemon may have any name, or there may be none
		p.addSubject(subject)
	case *processProbe:
		description := strings.Join([]string{o.filter.Name, keys.Written("cmdline"), o.user, o.pidfile}, "\x00")
		if slices.Contains(*known, description) {
			return
		}
		*known = append(*known, description)
		name := cmp.Or(o.filter.Name, other.Name)
		// Beside the service itself, "python3" would not say which is meant.
		if p.hasSubject(name) || len(p.service.Subjects) > 0 && o.cmdline != nil {
			name += " (probe " + other.Name + ")"
		}
		subject := p.processSubject(name, roleDaemon{pidfile: o.pidfile, filter: new(o.filter)}, o.cmdline, o.user)
		subject.MayRest = other.Optional
		p.addSubject(subject)
	default:
		if asked, err := url.Parse(keys.Written("url")); err == nil && asked.Host != "" {
			p.service.Asked = append(p.service.Asked, cmp.Or(asked.EscapedPath(), "/"))
		}
	}
}

func (p *compareProbe) hasSubject(name string) bool {
	return slices.ContainsFunc(p.service.Subjects, func(s gather.Subject) bool { return s.Name == name })
}

func (p *compareProbe) addSubject(s gather.Subject) {
	if !p.hasSubject(s.Name) {
		p.service.Subjects = append(p.service.Subjects, s)
	}
}

func (p *compareProbe) readSubjects(k *Keys) {
	for _, name := range k.Strings("services") {
		_, malformed := path.Match(name, "")
		if name == "" || malformed != nil || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '/' || r == '$' }) {
			k.Errorf("services", `services holds %q; write a unit or a pattern, as in "nginx", "report.timer" or "worker@*"`, text.Cut(name, 60))
		}
		unit := systemd.FullName(name)
		p.addSubject(gather.Subject{Name: unit, Unit: unit})
	}
	for _, name := range k.Strings("processes") {
		if name == "" || strings.ContainsAny(name, "/*?") {
			k.Errorf("processes", `processes holds %q; write the exact name of a program or script, without its folder`, text.Cut(name, 60))
		}
		p.addSubject(p.processSubject(name, roleDaemon{filter: &procs.Filter{Name: name}}, nil, ""))
	}
}

// processSubject shares nothing with the probe that it was made from, which runs at other times.
func (p *compareProbe) processSubject(name string, d roleDaemon, cmdline *Pattern, user string) gather.Subject {
	if cmdline != nil {
		cmdline = new(*cmdline)
	}
	user, _, _ = strings.Cut(user, ":")
	account := accounts.User(user)
	return gather.Subject{Name: name, Find: func(ctx context.Context, list *procs.List) ([]procfs.Stat, error) {
		if cmdline != nil && usesDeployment(cmdline.source) && cmdline.deployment != p.deployment {
			if p.deployment == "" {
				return nil, nil
			}
			if err := cmdline.compile(p.deployment); err != nil {
				return nil, err
			}
		}
		if cmdline != nil {
			d.filter.Cmdline = cmdline
		}
		if user != "" {
			uid, err := account.ID(ctx)
			if err != nil {
				return nil, err
			}
			d.filter.UID = strconv.FormatUint(uint64(uid), 10)
		}
		return d.processes(ctx, p.host.systemd, list)
	}}
}
