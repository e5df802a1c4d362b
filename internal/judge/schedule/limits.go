package schedule

import (
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// What the agent keeps for itself, and what one run may take.
const (
	// reservedFiles serve the store, the control socket, the reports and the log.
	reservedFiles = 96
	// reservedTasks are the threads of the Go runtime, the store, the reports and the scripts' keeper.
	reservedTasks = 40
	// A connection may need a second descriptor for a look-up, or a file of secrets.
	filesPerRun    = 2
	filesPerScript = 6
	// tasksPerScript allows for a shell with a pipeline of three.
	tasksPerScript = 4
)

// Limits bounds the runs of each Kind that are under way at once.
type Limits struct{ Connections, Scripts, Local int }

// ProcessLimits fits the limits to the descriptors and tasks that this process may
// have, of which listenerFiles are spoken for.
func ProcessLimits(listenerFiles int) Limits {
	return fit(rlimit(unix.RLIMIT_NOFILE)-listenerFiles, taskLimit())
}

func fit(files, tasks int) Limits {
	files, tasks = files-reservedFiles, tasks-reservedTasks
	within := func(n, most int) int { return min(max(n, 1), most) }
	return Limits{
		Connections: within(files/2/filesPerRun, 4096),
		Scripts:     within(min(files/4/filesPerScript, tasks*3/4/tasksPerScript), 256),
		Local:       within(min(files/4/filesPerRun, tasks/4), 1024),
	}
}

func rlimit(resource int) int {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// taskLimit is the least of ulimit -u and the pids.max of this control group and those above it.
func taskLimit() int {
	limit := rlimit(unix.RLIMIT_NPROC)
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || fields[1] != "" && fields[1] != "pids" {
			continue
		}
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			content, _ := os.ReadFile(path.Join("/sys/fs/cgroup", fields[1], group, "pids.max"))
			if n, err := strconv.Atoi(strings.TrimSpace(string(content))); err == nil {
				limit = min(limit, n)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}
