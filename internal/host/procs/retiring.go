package procs

import (
	"bytes"
	"slices"

	"github.com/readyd/readyd/internal/host/procfs"
)

// WithoutRetiring leaves out the processes that nginx and HAProxy keep after a
// reload, only to finish their connections. That may take days.
func WithoutRetiring(all []procfs.Stat) []procfs.Stat {
	return slices.DeleteFunc(slices.Clone(all), func(p procfs.Stat) bool {
		if p.Name == "haproxy" {
			return slices.ContainsFunc(all, func(next procfs.Stat) bool { return tookOver(next, p) })
		}
		if !IsNginx(p) {
			return false
		}
		line, _ := procfs.ReadCmdline(p.PID, nil)
		return bytes.HasSuffix(line, []byte(" is shutting down"))
	})
}

// IsNginx is true of nginx, and of its forks that keep its titles.
func IsNginx(p procfs.Stat) bool {
	return p.Name == "nginx" || p.Name == "openresty" || p.Name == "angie"
}

// tookOver reports whether next was started by a reload of the HAProxy that old belongs to.
// The processes of one generation, as under nbproc, start together.
func tookOver(next, old procfs.Stat) bool {
	if next.Name != old.Name || next.Parent != old.Parent || next.Started <= old.Started+procfs.Tick {
		return false
	}
	args, oldArgs := procfs.Args(next.PID), procfs.Args(old.PID)
	reloaded := slices.Contains(args, "-sf") || slices.Contains(args, "-st")
	return reloaded && slices.Equal(Options(args, "-f"), Options(oldArgs, "-f"))
}
