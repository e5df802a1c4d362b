// Package prefork tells how a server that forks workers is set up, as far as
// that decides what its new workers prove.
package prefork

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/readyd/readyd/internal/host/files"
	"github.com/readyd/readyd/internal/host/procfs"
)

const maxSettings = 1 << 20

// Server is what a master's arguments and settings say. It is zero for a server that is not known.
type Server struct {
	// Name is "gunicorn", "PHP-FPM" or "Apache".
	Name string
	// Config is its file of settings, if it has one.
	Config string
	// Recycles is the setting by which it starts workers without a reload, or "".
	Recycles string
	// Preloads means that the master loads the application, so that new workers run old code.
	Preloads bool
	// Hidden means that a title has overwritten its options, so that it may preload or recycle all the same.
	Hidden bool
	// Pidfile is written anew by each reload that the server accepts.
	Pidfile string
}

// Of reads the settings of a master with these arguments.
func Of(master procfs.Stat, args []string) Server {
	switch {
	case strings.HasPrefix(master.Name, "php-fpm"):
		return phpFPM(master, args)
	case isGunicorn(master, args):
		return gunicorn(master, args)
	case master.Name == "apache2" || master.Name == "httpd":
		return apache()
	}
	return Server{}
}

// apache knows only the pidfiles of the distributions. Its settings may name one through variables.
func apache() Server {
	s := Server{Name: "Apache", Recycles: "its spare servers"}
	for _, file := range []string{"/run/apache2/apache2.pid", "/run/httpd/httpd.pid", "/run/httpd.pid"} {
		if exists(file) {
			s.Pidfile = file
		}
	}
	return s
}

func readSettings(file string) string {
	content, _ := files.Read(file, maxSettings) // what cannot be read sets nothing
	return string(content)
}

func under(dir, file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(dir, file)
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func last(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}
