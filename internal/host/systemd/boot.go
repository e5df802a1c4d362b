package systemd

import (
	"os"
	"path/filepath"
	"slices"
)

// StartsAtBoot reports whether the next boot will start the unit, or a socket or
// timer that starts it. "systemctl is-enabled" cannot tell: it says yes to a unit
// that only an unused target wants, and no to one that an enabled unit requires.
func (u *Unit) StartsAtBoot() bool {
	goal := u.Other("default.target").Name
	visited := map[string]bool{u.Name: true}
	for queue := []*Unit{u}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if at.Name == goal || at.Is("device") {
			return true
		}
		if at.LoadState != "loaded" {
			continue
		}
		parents := slices.DeleteFunc(at.Related("WantedBy", "RequiredBy", "BoundBy", "UpheldBy", "TriggeredBy"), at.linkedUntilReboot)
		if slices.Contains(parents, goal) {
			return true
		}
		for _, name := range parents {
			if !visited[name] {
				visited[name] = true
				queue = append(queue, u.Other(name))
			}
		}
	}
	return false
}

// linkedUntilReboot reports whether parent wants the unit only through
// "enable --runtime". A generator's links, which come back, are elsewhere.
func (u *Unit) linkedUntilReboot(parent string) bool {
	linked := func(root string) bool {
		return slices.ContainsFunc([]string{".wants/", ".requires/", ".upholds/"}, func(folder string) bool {
			_, err := os.Lstat(root + "/systemd/system/" + parent + folder + u.Name)
			return err == nil
		})
	}
	return linked("/run") && !linked("/etc")
}

// Linked returns the units that another one wants or requires through a link that outlasts
// a reboot, which is what "systemctl enable" makes. Asking systemd takes it a search for each unit.
func Linked() map[string]bool {
	linked := map[string]bool{}
	for _, root := range []string{"/etc", "/usr/lib", "/lib"} {
		for _, kind := range []string{"wants", "requires", "upholds"} {
			links, _ := filepath.Glob(root + "/systemd/system/*." + kind + "/*")
			for _, link := range links {
				linked[filepath.Base(link)] = true
			}
		}
	}
	return linked
}
