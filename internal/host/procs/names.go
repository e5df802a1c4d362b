package procs

import (
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/readyd/readyd/internal/host/procfs"
)

// kernelNameLength is where the kernel cuts a process's name.
const kernelNameLength = 15

// process is a Stat and what has been read besides, once for all who share a scan.
type process struct {
	procfs.Stat
	line  atomic.Pointer[string]
	names atomic.Pointer[[]string]
}

func (p *process) commandLine() (string, error) {
	if line := p.line.Load(); line != nil {
		return *line, nil
	}
	read, err := procfs.ReadCmdline(p.PID, make([]byte, 0, 1024))
	line := string(read)
	if err == nil || procfs.Gone(err) {
		p.line.Store(&line)
	}
	return line, err
}

func (p *process) isCalled(name string) (bool, error) {
	if p.Name == name && (len(name) != kernelNameLength || p.Kernel) {
		return true, nil
	} else if p.Kernel {
		return false, nil
	}
	names := p.names.Load()
	if names == nil {
		args, err := procfs.ReadArgs(p.PID)
		if err != nil && !procfs.Gone(err) {
			return false, err
		}
		exe, _, _ := procfs.ReadExe(p.PID) // only root may read another user's
		names = new(otherNames(p.Name, exe, strings.Split(args, "\x00")))
		p.names.Store(names)
	}
	if p.Name == name {
		// It is not the name if it is only the start of one.
		return !slices.ContainsFunc(*names, func(full string) bool { return strings.HasPrefix(full, name) }), nil
	}
	return slices.Contains(*names, name), nil
}

// otherNames returns what a process is called besides the kernel's name for it: its
// program's file, its first argument or title, and the script that it interprets.
func otherNames(kernelName, exe string, args []string) (names []string) {
	add := func(file string) {
		if name := path.Base(file); file != "" && name != kernelName && !slices.Contains(names, name) {
			names = append(names, strings.Clone(name))
		}
	}
	add(exe)
	first, _, spaced := strings.Cut(args[0], " ")
	if spaced && args[0] != exe { // a title, such as "nginx: worker process"
		add(strings.TrimSuffix(first, ":"))
	} else {
		add(strings.TrimPrefix(args[0], "-")) // a login shell's starts with a dash
	}
	add(scriptOf(args))
	if len(kernelName) == kernelNameLength {
		// The kernel names a script's process after the script, which follows any interpreter and one option.
		for _, arg := range args[:min(len(args), 3)] {
			if rest, ok := strings.CutPrefix(path.Base(arg), kernelName); ok && !strings.Contains(rest, " ") {
				add(arg)
			}
		}
	}
	return names
}

// interpreterOptions returns an interpreter's options that take the next argument,
// and the letters of those after which there is no script. The first argument of any
// other program, such as an editor, is no name of its process.
func interpreterOptions(program string) (takeValue []string, noScript string, ok bool) {
	family := path.Base(program)
	if i := strings.IndexAny(family, "0123456789"); i > 0 && strings.Trim(family[i:], "0123456789.t") == "" {
		family = family[:i]
	}
	switch family {
	case "sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish":
		return []string{"-o", "-O", "--rcfile"}, "cns", true
	case "python", "pypy", "platform-python":
		return []string{"-W", "-X"}, "cm", true
	case "perl", "ruby", "jruby":
		return []string{"-I", "-r", "-C"}, "ce", true
	case "node", "nodejs", "bun":
		return []string{"-r", "--require", "--import", "--loader", "--env-file"}, "cep", true
	case "php":
		return []string{"-c", "-d"}, "lrS", true
	case "lua", "luajit", "tclsh", "expect", "guile", "julia", "pwsh":
		return []string{"-l"}, "ce", true
	}
	return nil, "", false
}

// scriptOf returns the script in an interpreter's arguments, or "". After
// "#!/usr/bin/env python3" the kernel knows the process only as python3.
func scriptOf(args []string) string {
	takeValue, noScript, ok := interpreterOptions(args[0])
	for i := 1; ok && i < len(args); i++ {
		switch arg := args[i]; {
		case !strings.HasPrefix(arg, "-"):
			return arg
		case slices.Contains(takeValue, arg):
			i++
		case arg == "-", arg == "--eval", len(arg) <= 4 && !strings.HasPrefix(arg, "--") && strings.ContainsAny(arg, noScript):
			return ""
		}
	}
	return ""
}

// Options returns the value of each use of a flag, under any of its names. It
// also reads arguments that a server has joined into a title.
func Options(args []string, names ...string) (values []string) {
	if len(args) == 1 {
		args = strings.Fields(args[0])
	}
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains(names, name):
		case joined:
			values = append(values, value)
		case i+1 < len(args):
			values = append(values, args[i+1])
		}
	}
	return values
}
