// Package footprint keeps the agent small, since it runs on every host for good.
package footprint

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
)

// Shed gives back what was needed only to start or to reload: the parsed
// configuration, and the pages of the executable that the parsers ran in. Pages
// that are still in use fault back in from the page cache.
func Shed() {
	debug.FreeOSMemory()
	maps, _ := os.ReadFile("/proc/self/smaps") // without it, the agent is merely bigger
	for _, m := range cleanMappings(string(maps)) {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, m.start, m.end-m.start, syscall.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings picks the read-only mappings of files in which no page has been
// changed. Relocations and breakpoints change pages, and dropping would undo them.
func cleanMappings(smaps string) (clean []mapping) {
	var m mapping
	candidate := false
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &m.start, &m.end)
			candidate = err == nil && (fields[1] == "r--p" || fields[1] == "r-xp") && fields[4] != "0" // the inode
		case candidate && len(fields) == 3 && fields[0] == "Anonymous:" && fields[1] == "0":
			clean = append(clean, m)
		}
	}
	return clean
}
