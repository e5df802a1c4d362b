package discover

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
)

const (
	shells       = `(ba|da|z|k)?sh`
	interpreters = `(python|pypy|ruby|perl|php|lua)[\d.]*|node|nodejs|bun|deno|java|dotnet|` + shells
)

// Process is what tells one program from another.
type Process struct {
	procfs.Stat
	Exe  string // "" if it cannot be read
	Args []string
	Cwd  string // "" if it cannot be read
}

func readProcess(stat procfs.Stat) Process {
	exe, _, _ := procfs.ReadExe(stat.PID)
	cwd, _ := procfs.Cwd(stat.PID)
	return Process{stat, exe, procfs.Args(stat.PID), cwd}
}

// is reports whether a regexp matches the whole name of the process or of its program.
func (p Process) is(names string) bool {
	pattern := regexp.MustCompile("^(" + names + ")$")
	return pattern.MatchString(p.Name) || pattern.MatchString(path.Base(p.Exe))
}

// program returns the name by which a process probe finds p.
func (p Process) program() string {
	const kernelNameLength = 15
	if name := p.retitled(); name != "" {
		return name
	}
	if len(p.Name) == kernelNameLength {
		for _, file := range append(slices.Clone(p.Args[:min(len(p.Args), 3)]), p.Exe) {
			if full := path.Base(file); strings.HasPrefix(full, p.Name) && !strings.Contains(full, " ") {
				return full
			}
		}
	}
	return p.Name
}

// retitled returns the first word of a title, such as "gunicorn: master [shop]",
// whose start has become the kernel's name for p. Otherwise it returns "".
func (p Process) retitled() string {
	if len(p.Args) == 0 || !strings.HasPrefix(p.Args[0], p.Name) || strings.HasPrefix(path.Base(p.Exe), p.Name) {
		return ""
	}
	first, _, spaced := strings.Cut(p.Args[0], " ")
	first = strings.TrimSuffix(first, ":")
	if !spaced || first == p.Name {
		return ""
	}
	return path.Base(first)
}

// masterTitle returns how the title of p's master starts, or "" if it is not known to have one.
func (p Process) masterTitle() string {
	line := p.line()
	if worker := regexp.MustCompile(`^(nginx|gunicorn|php-fpm): (worker|pool|cache) `).FindStringSubmatch(line); worker != nil {
		return worker[1] + ": master"
	}
	return regexp.MustCompile(`^\S+: master\b|^unicorn\S* master\b`).FindString(line)
}

// script returns the file or module that an interpreter runs, or "".
func (p Process) script() string {
	if !p.is(interpreters) {
		return ""
	}
	for i := 1; i < len(p.Args); i++ {
		switch arg := p.Args[i]; {
		case arg == "-c" || arg == "-e":
			return ""
		case slices.Contains(p.optionsWithAValue(), arg):
			i++
		case !strings.HasPrefix(arg, "-") && arg != "run":
			return arg
		}
	}
	return ""
}

// optionsWithAValue lists an interpreter's options that take the next argument. Python's -S and -I take none.
func (p Process) optionsWithAValue() []string {
	switch {
	case p.is(`(python|pypy)[\d.]*`):
		return []string{"-W", "-X"}
	case p.is(`php[\d.]*`):
		return []string{"-S", "-d", "-t"}
	case p.is("java"):
		return []string{"-cp", "-classpath", "--class-path", "-p", "--module-path"}
	}
	return []string{"-I", "-r", "--require", "--import"}
}

// title returns what an operator would call p.
func (p Process) title() string {
	script := path.Base(p.script())
	if script == "." {
		return p.program()
	}
	return regexp.MustCompile(`(-\d.*)?\.(py|rb|pl|php|lua|[mc]?js|ts|jar|dll|sh)$`).ReplaceAllString(script, "")
}

// mentions reports whether the port is on p's command line.
func (p Process) mentions(port uint16) bool {
	return regexp.MustCompile(`\b` + strconv.Itoa(int(port)) + `\b`).MatchString(p.line())
}

func (p Process) line() string { return strings.Join(p.Args, " ") }

// options returns the value after each use of a flag.
func (p Process) options(names ...string) []string { return procs.Options(p.Args, names...) }

// subcommand returns the word after the program or script, as in "manage.py qcluster", or "".
func (p Process) subcommand() string {
	next := max(slices.Index(p.Args, p.script()), 0) + 1
	if next >= len(p.Args) {
		return ""
	}
	return regexp.MustCompile(`^[a-z][a-z_:-]*$`).FindString(p.Args[next])
}

// master returns the process that p is a worker of, or else p.
func master(p procfs.Stat) procfs.Stat {
	for {
		parent, err := procfs.ReadStat(p.Parent)
		if err != nil || !readProcess(p).worksFor(readProcess(parent)) {
			return p
		}
		p = parent
	}
}

func (p Process) worksFor(parent Process) bool {
	if name := p.retitled(); name != "" {
		return name == parent.program()
	}
	return p.Name == parent.Name && p.script() == parent.script()
}

// isTunnel is true of an SSH client or session, whose ports are gone when its user leaves.
func isTunnel(p procfs.Stat) bool {
	return p.Name == "ssh" || p.Name == "sshd-session" || p.Name == "sshd" && !master(p).Same(p)
}

func hidden(pid int) bool {
	return errors.Is(procfs.EachSocket(pid, func(uint64) bool { return false }), fs.ErrPermission)
}
