package procfs

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const cgroupRoot = "/sys/fs/cgroup"

// Cgroups is where a process is in the hierarchies of control groups.
type Cgroups struct {
	// Path is its place in the hierarchy that systemd keeps.
	Path string
	// freezer is its place in the freezer's own hierarchy, on cgroup v1.
	freezer string
	unified bool
}

// ReadCgroups reads one process's Cgroups.
func ReadCgroups(pid int) (Cgroups, error) {
	content, err := read(pid, "/cgroup", make([]byte, 0, 1024))
	return parseCgroups(string(content)), err
}

func parseCgroups(content string) (c Cgroups) {
	for line := range strings.Lines(content) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		switch controllers, path, _ := strings.Cut(line, ":"); {
		case controllers == "name=systemd":
			c.Path, c.unified = path, false
		case controllers == "" && c.Path == "":
			c.Path, c.unified = path, true
		case controllers == "freezer":
			c.freezer = path
		}
	}
	return c
}

// Unit returns the system's service or scope that the process belongs to, or "".
func (c Cgroups) Unit() string {
	for name := range strings.SplitSeq(c.Path, "/") {
		if strings.HasSuffix(name, ".service") || strings.HasSuffix(name, ".scope") {
			return strings.TrimPrefix(name, "_") // systemd's escape for names like a controller's files
		}
	}
	return ""
}

// Frozen reports whether the process is paused by a freezer, as after
// "systemctl freeze" or "docker pause". Its state then shows as sleeping.
func (c Cgroups) Frozen() bool {
	holds := func(path, word string) bool {
		content, _ := readPath(path, make([]byte, 0, 1024))
		return bytes.Contains(content, []byte(word))
	}
	if len(c.freezer) > 1 {
		return holds(cgroupRoot+"/freezer"+c.freezer+"/freezer.state", "FROZEN")
	}
	return c.unified && len(c.Path) > 1 && holds(cgroupRoot+c.Path+"/cgroup.events", "frozen 1")
}

// KilledForMemory counts the processes that a control group has lost that way. It is 0 where the kernel does not say.
func KilledForMemory(group string) int {
	if group == "" {
		return 0
	}
	events, _ := os.ReadFile(cgroupRoot + group + "/memory.events")
	_, rest, _ := strings.Cut(string(events), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	killed, _ := strconv.Atoi(count)
	return killed
}

// InCgroup returns the live processes of one of systemd's control groups, and of those below it.
func InCgroup(group string) (found []Stat, err error) {
	if group == "" {
		return nil, nil
	}
	root := cgroupRoot + "/systemd"
	if _, err := os.Stat(root); err != nil {
		root = cgroupRoot // the unified hierarchy
	}
	var pids []int
	err = filepath.WalkDir(root+group, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			var list []byte
			list, err = os.ReadFile(path + "/cgroup.procs")
			for word := range strings.FieldsSeq(string(list)) {
				pid, _ := strconv.Atoi(word)
				pids = append(pids, pid)
			}
		}
		// A group may be removed meanwhile, and a threaded one has no list of its own.
		if path != root+group && !Exhausted(err) || Gone(err) {
			return nil
		}
		return err
	})
	slices.Sort(pids)
	for _, pid := range slices.Compact(pids) {
		if s, statErr := ReadStat(pid); statErr == nil && s.Alive() {
			found = append(found, s)
		} else if statErr != nil && !Gone(statErr) {
			err = statErr
		}
	}
	return found, err
}
