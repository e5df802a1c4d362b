package prefork

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
)

func isGunicorn(master procfs.Stat, args []string) bool {
	named := func(arg string) bool { return strings.HasPrefix(path.Base(arg), "gunicorn") }
	return named(master.Name) || strings.HasPrefix(master.Name, "python") && slices.ContainsFunc(args[:min(len(args), 3)], named)
}

// HasTitle is true of a gunicorn that has overwritten its arguments, as it does where setproctitle is installed.
func HasTitle(args []string) bool { return len(args) > 0 && strings.HasPrefix(args[0], "gunicorn: ") }

// RunsGunicorn reports whether a command starts gunicorn itself, and not a script that may add options.
func RunsGunicorn(command []string) bool {
	return slices.ContainsFunc(command, func(word string) bool { return path.Base(word) == "gunicorn" || path.Base(word) == "gunicorn3" })
}

// gunicorn gives the command line the last word, then GUNICORN_CMD_ARGS, then the file.
func gunicorn(master procfs.Stat, args []string) Server {
	s := Server{Name: "gunicorn", Hidden: HasTitle(args)}
	args = append(strings.Fields(procfs.Getenv(master.PID, "GUNICORN_CMD_ARGS")), args...)
	dir, _ := procfs.Cwd(master.PID)
	given := strings.TrimPrefix(last(procs.Options(args, "-c", "--config")), "file:")
	if file := under(dir, cmp.Or(given, "gunicorn.conf.py")); exists(file) {
		s.Config = file
	}
	settings := readSettings(s.Config)
	inFile := func(name string) string {
		assigned := regexp.MustCompile(`(?m)^\s*` + name + `\s*=\s*([^#\n]*)`).FindStringSubmatch(settings)
		return strings.Trim(last(assigned), "\"' \t\r")
	}
	if limit := cmp.Or(last(procs.Options(args, "--max-requests")), inFile("max_requests"), "0"); limit != "0" {
		s.Recycles = "max_requests"
	}
	s.Preloads = slices.Contains(args, "--preload") || cmp.Or(inFile("preload_app"), "False") != "False"
	s.Pidfile = under(dir, cmp.Or(last(procs.Options(args, "-p", "--pid")), inFile("pidfile")))
	return s
}
