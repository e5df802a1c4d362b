package systemd

import (
	"os"
	"path"
	"slices"
	"strings"
)

// unitFolders are where people and packages put unit files, the one that wins first.
var unitFolders = []string{"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system"}

// NeedsReload reports whether the unit's files differ from those that systemd has
// loaded. systemd itself misses a drop-in in a new folder, and a new file that overrides a package's.
func (u *Unit) NeedsReload() bool {
	return Property[bool](u, "Unit", "NeedDaemonReload") ||
		hasNewFiles(unitFolders, u.Name, Optional[string](u, "Unit", "FragmentPath"), Optional[[]string](u, "Unit", "DropInPaths"))
}

func hasNewFiles(folders []string, unit, fragment string, dropIns []string) bool {
	// rank is low for a file that wins. systemd's own folders, such as system.control, come first.
	rank := func(file string) int {
		if strings.HasPrefix(file, "/lib/") {
			file = "/usr" + file
		}
		return slices.IndexFunc(folders, func(folder string) bool { return strings.HasPrefix(file, folder+"/") })
	}
	names := []string{unit}
	if prefix, _, isInstance := strings.Cut(unit, "@"); isInstance {
		names = append(names, prefix+"@"+path.Ext(unit))
	}
	for i, folder := range folders {
		if info, err := os.Lstat(folder + "/" + path.Base(fragment)); err == nil && info.Mode().IsRegular() && i < rank(fragment) {
			return true
		}
		for _, name := range names {
			entries, _ := os.ReadDir(folder + "/" + name + ".d")
			for _, e := range entries {
				counts := e.Type().IsRegular() && path.Ext(e.Name()) == ".conf" && !strings.HasPrefix(e.Name(), ".")
				if counts && !slices.ContainsFunc(dropIns, func(loaded string) bool { return path.Base(loaded) == e.Name() && rank(loaded) <= i }) {
					return true
				}
			}
		}
	}
	return false
}
