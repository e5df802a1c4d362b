// Package mounts shows the file systems as the host has them, which is as process 1
// sees them. The agent's own view is its unit's sandbox, where /etc is read-only.
package mounts

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// Mount is one mounted file system. gopsutil's list would not do: it lacks the
// superblock's options, and which mount covers which.
type Mount struct {
	Point  string
	Type   string // such as ext4, nfs4 or autofs
	Source string
	// ReadOnly is also true once the kernel has stopped writes after an error.
	ReadOnly bool

	id, parent int
}

// Table is the mounts of a machine.
type Table []Mount

// Read returns the host's mounts, without those that another one covers. It touches
// none of them, so a dead one cannot hang it. Where /proc hides process 1, it
// returns the caller's own.
func Read() (Table, error) {
	f, err := os.Open("/proc/1/mountinfo")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		f, err = os.Open("/proc/self/mountinfo")
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return parse(f)
}

func parse(r io.Reader) (Table, error) {
	lines, err := mountinfo.GetMountsFromReader(r, nil)
	if err != nil {
		return nil, err
	}
	byID, taken := map[int]Mount{}, map[place]bool{}
	all := make(Table, len(lines))
	for i, l := range lines {
		readOnly := slices.ContainsFunc(strings.Split(l.Options+","+l.VFSOptions, ","), func(option string) bool {
			return option == "ro" || option == "emergency_ro" || option == "shutdown"
		})
		all[i] = Mount{Point: l.Mountpoint, Type: l.FSType, Source: l.Source, ReadOnly: readOnly, id: l.ID, parent: l.Parent}
		if l.ID != l.Parent {
			byID[l.ID], taken[place{l.Parent, l.Mountpoint}] = all[i], true
		}
	}
	return slices.DeleteFunc(all, func(m Mount) bool { return taken[place{m.id, m.Point}] || cutOff(m, byID, taken) }), nil
}

// place is a folder of one mount.
type place struct {
	mount int
	point string
}

// cutOff reports whether something is mounted on a folder on the way to m.
func cutOff(m Mount, byID map[int]Mount, taken map[place]bool) bool {
	for range len(byID) {
		for above := m.Point; len(above) > 1; {
			above = above[:max(1, strings.LastIndexByte(above, '/'))]
			if taken[place{m.parent, above}] {
				return true
			}
		}
		var known bool
		m, known = byID[m.parent]
		if !known {
			break
		}
	}
	return false
}

// Holding returns the mount that holds a clean, absolute path without links.
// There may be none in a chroot.
func (t Table) Holding(path string) (holder Mount, found bool) {
	for _, m := range t {
		if len(m.Point) > len(holder.Point) && strings.HasPrefix(path+"/", strings.TrimSuffix(m.Point, "/")+"/") {
			holder, found = m, true
		}
	}
	return holder, found
}
