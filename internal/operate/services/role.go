package services

import (
	"cmp"
	"maps"
	"time"

	"github.com/readyd/readyd/internal/host/sysv"
)

// The probes of a service's role.
const (
	upProbe      = "up"
	compareProbe = "compare"
)

// table is a table of the configuration.
type table = map[string]any

// watched is a service, and how readyd looks at it.
type watched struct {
	Service
	keys table
	// unit is its systemd unit, or "" if systemd is not asked.
	unit string
}

// watch picks the best evidence that there is. earlier is the role as it was last written, or nil.
func watch(s Service, earlier table, underSystemd bool) watched {
	w := watched{Service: s, keys: table{}}
	pidfile := cmp.Or(stringAt(s.Probe, "pidfile"), s.Pidfile)
	switch {
	case s.Probe["type"] != nil && s.Probe["type"] != "service":
	case s.Status != "" && pidfile != "":
		w.keys["type"] = "process"
	case s.Status != "":
		w.keys = table{"type": "exec", "command": []string{"/bin/sh", "-c", s.Status}}
	case underSystemd && s.Probe["manager"] != "sysv":
		w.keys = table{"type": "service", "name": s.Name}
		w.unit = cmp.Or(stringAt(s.Probe, "name"), s.Name)
	default:
		script := cmp.Or(stringAt(s.Probe, "script"), s.Script, "/etc/init.d/"+s.Name)
		w.keys = table{"type": "service", "manager": "sysv", "script": script}
		if pidfile == "" {
			pidfile = sysv.Pidfile(script, stringAt(earlier, "probe", upProbe, "pidfile"))
		}
	}
	if pidfile != "" {
		w.keys["pidfile"] = pidfile
	}
	if w.keys["type"] == "exec" || w.keys["manager"] == "sysv" {
		// Between runs of the tool, many scripts should cost little. The end of a pidfile's process still shows at once.
		w.keys["interval"], w.keys["timeout"] = "1m", "30s"
	}
	maps.Copy(w.keys, s.Probe)
	return w
}

func (w watched) pidfile() string { return stringAt(w.keys, "pidfile") }

// soleWitness says whose word alone it is that the service runs, or "" if readyd sees its process.
func (w watched) soleWitness() string {
	switch {
	case w.keys["type"] == "exec":
		return "a status command"
	case w.keys["manager"] == "sysv" && w.pidfile() == "":
		return "an init script"
	}
	return ""
}

func (w watched) role(settle, timeout time.Duration) table {
	probes := table{upProbe: w.keys}
	// With no latch, the role recovers when somebody mends the service between two runs.
	role := table{"settle": settle.String(), "deadline": timeout.String(), "grace": timeout.String(), "flap_limit": 0, "latch": false, "probe": probes}
	if w.Compare {
		compare := table{"type": "compare"}
		if w.soleWitness() != "" {
			compare["processes"] = []string{w.Name}
		}
		role["trial"], probes[compareProbe] = "1m", compare
	}
	return role
}

// stringAt returns the string under a path of keys, or "".
func stringAt(t table, path ...string) string {
	last := len(path) - 1
	for _, key := range path[:last] {
		t, _ = t[key].(table)
	}
	s, _ := t[path[last]].(string)
	return s
}
