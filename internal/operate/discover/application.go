package discover

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/prefork"
	"github.com/readyd/readyd/internal/host/procfs"
)

const (
	// launchers run an application that is somewhere else, and are no part of it.
	launchers = `^(gunicorn3?|uvicorn|hypercorn|daphne|granian|waitress(-serve)?|uwsgi.*|flask|django-admin|celery|rq|rqworker|dramatiq|huey_consumer.*|` +
		`bundle|puma|unicorn.*|sidekiq|rackup|rails|rake|npm|yarn|pnpm)$`
	// reloaders start new workers on a signal, and keep their master.
	reloaders = `^(gunicorn3?|uvicorn|hypercorn|granian|uwsgi.*|puma|unicorn.*)$`
)

// application is where a service's own code and settings are. Each path is one
// that later releases will have too, so it leads through a link such as "current".
type application struct {
	// home is its top folder, or "".
	home string
	// module is the top module that a launcher was told to run, or "".
	module string
	// code and settings are as newer_than takes them.
	code, settings []string
	// shared is the part of code that a worker is sure to share with its server, where no link would show a new release.
	shared []string
	// loadedByWorkers means that a reload takes up code and settings.
	loadedByWorkers bool
}

func findApplication(p Process, unit unitSettings) (app application) {
	if p.retitled() != "" || len(p.Args) == 1 && strings.Contains(p.Args[0], " ") {
		p = p.withCommand(unit.command)
	}
	if len(p.Args) == 0 {
		return app
	}
	p.Cwd = cmp.Or(p.asWritten(unit.folder, procfs.Getenv(p.PID, "PWD")), p.Cwd)
	launcher := regexp.MustCompile(launchers).FindString(p.title())
	folder := ""
	if launcher != "" || p.pythonModule() != "" {
		folder = app.addLaunched(p)
	} else {
		folder = app.addOwnProgram(p)
	}
	if folder != "" {
		app.home = homeOf(folder)
	}
	app.loadedByWorkers = regexp.MustCompile(reloaders).MatchString(launcher)
	for _, file := range append(p.settingsFiles(), unit.environment...) {
		file = lastingPath(under(p.Cwd, file))
		if isFile(file) && p.sees(file) && !slices.Contains(app.settings, file) {
			app.settings = append(app.settings, file)
		}
	}
	return app
}

// withCommand puts back the arguments that a title has overwritten, as far as they are known.
func (p Process) withCommand(command []string) Process {
	name := strings.TrimSuffix(firstOf(strings.Fields(p.Args[0])), ":")
	if !regexp.MustCompile(launchers).MatchString(name) {
		return p
	}
	rest := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(p.Args[0]))[1:]
	if i := slices.IndexFunc(command, func(word string) bool { return filepath.Base(word) == name }); i >= 0 {
		rest = command[i+1:]
	}
	p.Name, p.Args = name, append([]string{filepath.Base(p.Exe), name}, rest...)
	return p
}

// asWritten returns the first of the names that leads to p's working directory, or "".
func (p Process) asWritten(names ...string) string {
	for _, name := range names {
		if resolved, _ := filepath.EvalSymlinks(name); filepath.IsAbs(name) && resolved == p.Cwd {
			return filepath.Clean(name)
		}
	}
	return ""
}

// sourceFiles returns a pattern for the files that p's interpreter loads as it starts, or "".
// PHP has none, since its frameworks write such files as they run.
func (p Process) sourceFiles() string {
	switch extension := filepath.Ext(p.script()); {
	case p.is(`(python|pypy)[\d.]*|uwsgi.*`):
		return "*.py"
	case p.is(`ruby[\d.]*`):
		return "*.rb"
	case p.is(`node|nodejs|bun|deno`) && slices.Contains([]string{".mjs", ".cjs", ".ts"}, extension):
		return "*" + extension
	case p.is(`node|nodejs|bun|deno`):
		return "*.js"
	}
	return ""
}

func (p Process) pythonModule() string {
	if module := firstOf(p.options("-m")); p.is(`(python|pypy)[\d.]*`) && module == p.script() {
		return module
	}
	return ""
}

// addLaunched looks for the application of a launcher, and returns its folder.
func (app *application) addLaunched(p Process) (folder string) {
	folder = p.Cwd
	if given := firstOf(p.options("--chdir", "--app-dir", "--workdir", "--pythonpath")); filepath.IsAbs(given) {
		folder = filepath.Clean(given)
	}
	entry := firstOf(p.options("-A", "--app", "--module", "--wsgi"))
	if i := slices.IndexFunc(p.Args, regexp.MustCompile(`^[A-Za-z_][\w.]*:[A-Za-z_][\w.]*(\(.*\))?$`).MatchString); i >= 0 {
		entry = cmp.Or(entry, p.Args[i])
	}
	launched := regexp.MustCompile(launchers).MatchString(p.title())
	if !launched {
		entry = p.pythonModule()
	}
	app.module = regexp.MustCompile(`^\w*`).FindString(entry)
	pattern, module := p.sourceFiles(), filepath.Join(folder, app.module)
	packaged := filepath.Join("/usr/lib/python3/dist-packages", app.module)
	switch inFolder := app.module != "" && (isFile(module+".py") || holds(module, pattern)); {
	case app.module != "" && !inFolder && holds(packaged, pattern):
		folder, module = packaged, packaged
	case !inFolder && !launched:
		return ""
	case isShared(folder) && isFile(module+".py"):
		app.addCode(p, module+".py", "")
		return ""
	case isShared(folder) && inFolder:
		folder = module
	}
	if isShared(folder) || !holds(folder, pattern) || !p.sees(folder) {
		return ""
	}
	app.addCode(p, folder, pattern)
	if app.module != "" && holds(module, pattern) && linkOnTheWay(lastingPath(module)) == "" && len(app.code) > 0 {
		app.shared = []string{module + "/**/" + pattern}
	}
	return folder
}

// addOwnProgram takes the script or program for the application, and returns its folder.
func (app *application) addOwnProgram(p Process) (folder string) {
	file := under(p.Cwd, p.script())
	if !p.is(interpreters) {
		file = p.Exe
		if called, _ := filepath.EvalSymlinks(under(p.Cwd, p.Args[0])); called == p.Exe && !regexp.MustCompile(`^/s?bin/`).MatchString(p.Args[0]) {
			file = under(p.Cwd, p.Args[0])
		}
	}
	if !isFile(file) || !p.sees(file) {
		return ""
	}
	folder = filepath.Dir(file)
	if slices.Contains([]string{"bin", "sbin", "src", "lib", "dist", "build", "scripts"}, filepath.Base(folder)) && !isShared(filepath.Dir(folder)) {
		folder = filepath.Dir(folder)
	}
	pattern := p.sourceFiles()
	wholeFolder := !isShared(folder) && holds(folder, pattern)
	if wholeFolder {
		app.addCode(p, folder, pattern)
	}
	// A program that is replaced where it is needs no entry: current sees that.
	if covered, _ := filepath.Match(pattern, filepath.Base(file)); !(covered && wholeFolder) && lastingPath(file) != p.Exe {
		app.addCode(p, file, "")
	}
	if isShared(folder) {
		return ""
	}
	return folder
}

func (app *application) addCode(p Process, path, pattern string) {
	path = lastingPath(path)
	switch {
	case path == "" || !p.sees(path):
	case pattern == "":
		app.code = append(app.code, path)
	default:
		app.code = append(app.code, path+"/**/"+pattern)
	}
}

// settingsFiles returns what may be the files of settings that p was given.
func (p Process) settingsFiles() []string {
	files := []string{prefork.Of(p.Stat, p.Args).Config}
	files = append(files, p.options("--config", "-config", "--conf", "--config-file", "--config.file", "--env-file", "--ini")...)
	for _, arg := range p.Args[1:] {
		arg = arg[strings.IndexByte(arg, '=')+1:]
		if slices.Contains([]string{".conf", ".cfg", ".ini", ".toml", ".yaml", ".yml", ".properties"}, filepath.Ext(arg)) {
			files = append(files, arg)
		}
	}
	return files
}

// sees reports whether a path names the same file for p as for readyd, which it does not in a container.
func (p Process) sees(path string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	ours, err := os.Stat(resolved)
	if err != nil {
		return false
	}
	its, err := os.Stat(procfs.InRootOf(p.PID, resolved))
	return os.IsPermission(err) || err == nil && os.SameFile(ours, its)
}
