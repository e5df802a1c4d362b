package procs

import (
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
)

// isWrapper is true of a program that starts a container or waits for one, and does none of its work.
func isWrapper(p procfs.Stat) bool {
	return slices.Contains([]string{
		"conmon", "conmonrs", "podman", "podman-compose", "podman-remote", "docker", "docker-compose",
		"nerdctl", "ctr", "runc", "crun", "lxc-start", "systemd-nspawn",
	}, p.Name)
}

func isShell(p procfs.Stat) bool { return p.Name == "sh" || p.Name == "bash" || p.Name == "dash" }

// isHelper is true of what may stand beside a wrapper.
func isHelper(p procfs.Stat) bool {
	return slices.Contains([]string{"sudo", "runuser", "(sd-pam)", "slirp4netns", "fuse-overlayfs", "aardvark-dns"}, p.Name) ||
		strings.HasPrefix(p.Name, "rootlessport") || strings.HasPrefix(p.Name, "pasta")
}

// HasWrapper reports whether one of a unit's processes stands for a container.
func HasWrapper(all []procfs.Stat) bool { return slices.ContainsFunc(all, isWrapper) }

// OnlyWrappers reports whether the processes stand for a container, and none of them is
// in it. That is so of "docker run", whose container is a child of the engine.
func OnlyWrappers(all []procfs.Stat) bool {
	contained := func(p procfs.Stat) bool {
		if isShell(p) { // it either calls a wrapper, or is what the container runs
			return slices.ContainsFunc(all, func(parent procfs.Stat) bool { return parent.PID == p.Parent && isWrapper(parent) })
		}
		return !isWrapper(p) && !isHelper(p)
	}
	return HasWrapper(all) && !slices.ContainsFunc(all, contained)
}

// WithContainers adds to a unit's processes their descendants in other control groups, as conmon's
// container is, and returns all oldest first. Logins and an engine's containers are not the unit's.
func (l *List) WithContainers(inGroup []procfs.Stat) ([]procfs.Stat, error) {
	parents := slices.DeleteFunc(slices.Clone(inGroup), func(p procfs.Stat) bool { return strings.HasPrefix(p.Name, "containerd") })
	below, err := l.WithDescendants(parents...)
	if err != nil {
		return nil, err
	}
	all := slices.Clone(inGroup)
	for _, p := range below {
		if slices.ContainsFunc(inGroup, p.Same) {
			continue
		}
		groups, _ := procfs.ReadCgroups(p.PID)
		if !strings.HasPrefix(groups.Unit(), "session-") {
			all = append(all, p)
		}
	}
	procfs.SortOldestFirst(all)
	return all, nil
}
