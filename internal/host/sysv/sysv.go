// Package sysv reads the runlevels and init scripts of a machine without systemd.
package sysv

import (
	"os"
	"path/filepath"
	"regexp"
)

// StartsAtBoot reports whether the default runlevel starts an init script.
func StartsAtBoot(script string) bool { return startsAtBoot("/etc", script) }

func startsAtBoot(etc, script string) bool {
	levels := "2345"
	inittab, _ := os.ReadFile(etc + "/inittab")
	if line := regexp.MustCompile(`(?m)^[^#:]*:(\d):initdefault:`).FindSubmatch(inittab); line != nil {
		levels = string(line[1])
	}
	// The last is OpenRC's.
	for pattern, prefix := range map[string]int{"/rc[S" + levels + "].d/S*": len("S20"), "/runlevels/[bd]*/*": 0} {
		links, _ := filepath.Glob(etc + pattern)
		for _, link := range links {
			if name := filepath.Base(link); len(name) > prefix && name[prefix:] == script {
				return true
			}
		}
	}
	return false
}
