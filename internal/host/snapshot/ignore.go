package snapshot

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/host/sockets"
)

// Ignore lists shell patterns for what may be lost.
type Ignore []string

func (ig Ignore) matches(names ...string) bool {
	return slices.ContainsFunc(ig, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			ok, _ := path.Match(pattern, name)
			return name != "" && (ok || pattern == name)
		})
	})
}

func (ig Ignore) service(name string) bool {
	return ig.matches(name, strings.TrimSuffix(name, ".service"))
}

// listener is true for its address or port, and for the program or service that held it.
func (ig Ignore) listener(l listener, at sockets.Endpoint) bool {
	return ig.matches(l.Address, l.Program, strconv.Itoa(int(at.Port))) || ig.service(l.Unit) || slices.ContainsFunc(ig, func(item string) bool {
		e, err := sockets.Parse(item)
		return err == nil && e.Network == at.Network && e.Port == at.Port && (!e.Addr.IsValid() || e.Addr == at.Addr)
	})
}

// mount is true for a mount point, and for all that is mounted below it.
func (ig Ignore) mount(point string) bool {
	for ; point != "/" && point != "."; point = path.Dir(point) {
		if ig.matches(point) {
			return true
		}
	}
	return false
}
