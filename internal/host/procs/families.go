package procs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
)

// Roots returns the processes that are below none of the others. all must be oldest first.
func Roots(all []procfs.Stat) (roots []procfs.Stat) {
	pids := make(map[int]bool, len(all))
	for _, p := range all {
		pids[p.PID] = true
	}
	for _, p := range all {
		if !pids[p.Parent] && (len(roots) == 0 || !Descends(p, roots)) {
			roots = append(roots, p)
		}
	}
	return roots
}

// Family returns root, and those of all that are below it. all must be oldest first.
func Family(root procfs.Stat, all []procfs.Stat) (family []procfs.Stat) {
	in := map[int]bool{}
	for _, p := range all {
		if p.PID == root.PID || in[p.Parent] {
			family, in[p.PID] = append(family, p), true
		}
	}
	return family
}

// Origin is what tells two services apart whose processes have one name.
type Origin struct {
	// Script is the file or module that an interpreter runs, without its folder.
	Script string
	UID    string
	// Unit is a service's name, without the instance.
	Unit string
	// Depth counts the PID namespaces down to its own.
	Depth     int
	Args, Cwd string
}

// OriginOf leaves empty what it cannot read.
func OriginOf(p procfs.Stat) Origin {
	status, _ := procfs.ReadStatus(p.PID)
	groups, _ := procfs.ReadCgroups(p.PID)
	args := procfs.Args(p.PID)
	o := Origin{UID: status.UID, Depth: status.Depth, Args: strings.Join(args, " ")}
	o.Cwd, _ = procfs.Cwd(p.PID)
	if unit, isService := strings.CutSuffix(groups.Unit(), ".service"); isService {
		o.Unit, _, _ = strings.Cut(unit, "@")
	}
	if len(args) > 0 {
		_, _, interprets := interpreterOptions(args[0])
		if modules := Options(args, "-m"); interprets && len(modules) > 0 {
			o.Script = modules[0]
		}
		o.Script = path.Base(cmp.Or(scriptOf(args), o.Script))
	}
	return o
}

// Distinct returns the first of the processes for each value that of gives.
func Distinct(all []procfs.Stat, of func(procfs.Stat) Origin) (firsts []procfs.Stat) {
	var seen []Origin
	for _, p := range all {
		if origin := of(p); !slices.Contains(seen, origin) {
			firsts, seen = append(firsts, p), append(seen, origin)
		}
	}
	return firsts
}

// Unwrap returns the program that a start script, sudo or the like only waits for, or else p.
func Unwrap(p procfs.Stat, all []procfs.Stat) procfs.Stat {
	for {
		children := slices.DeleteFunc(slices.Clone(all), func(child procfs.Stat) bool { return child.Parent != p.PID })
		if len(children) != 1 || !onlyStarts(p) {
			return p
		}
		p = children[0]
	}
}

func onlyStarts(p procfs.Stat) bool {
	exe, _, _ := procfs.ReadExe(p.PID) // a script's process is named after the script
	name, _, _ := strings.Cut(p.Name, " ")
	starters := []string{"sh", "bash", "dash", "sudo", "su", "runuser", "tini", "dumb-init", "npm", "uv"}
	return slices.Contains(starters, name) || slices.Contains(starters, path.Base(exe))
}
