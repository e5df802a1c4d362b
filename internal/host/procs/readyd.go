package procs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/script"
)

// IsReadyd reports whether a process is the agent or one of readyd's commands.
func IsReadyd(stat procfs.Stat) bool {
	self, _ := procfs.ReadStat(os.Getpid())
	return stat.Name == self.Name || stat.Name == "readyd"
}

// isReadyds reports whether a process is readyd, a script that it runs, or a
// shell or sudo that calls it. Their arguments often name the very service.
// One that has ended meanwhile may have been any of these.
func isReadyds(stat procfs.Stat, hadArguments bool) (bool, error) {
	if IsReadyd(stat) {
		return true, nil
	}
	for at, err := stat, error(nil); !procfs.Gone(err) && !os.IsPermission(err); at, err = procfs.ReadStat(at.Parent) {
		if err != nil || at.Name == script.KeeperName {
			return true, err
		}
	}
	line, err := procfs.ReadCmdline(stat.PID, nil)
	return len(line) == 0 && hadArguments || string(line) == script.KeeperName || callsReadyd(string(line)), err
}

func callsReadyd(line string) bool {
	commands := []string{"wait", "check", "begin", "status", "drain", "serve", "deploy", "prepare", "init", "hold", "--socket"}
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"`", r) })
	for i := 1; i < len(words); i++ {
		word, _, _ := strings.Cut(words[i], "=")
		if filepath.Base(words[i-1]) == "readyd" && slices.Contains(commands, word) {
			return true
		}
	}
	return false
}
