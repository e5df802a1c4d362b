package prefork

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
)

// phpFPM finds the settings by the master's title: "php-fpm: master process (/etc/php-fpm.conf)".
func phpFPM(master procfs.Stat, args []string) Server {
	_, inTitle, _ := strings.Cut(strings.Join(args, " "), "master process (")
	inTitle, _, _ = strings.Cut(inTitle, ")")
	dir, _ := procfs.Cwd(master.PID)
	s := Server{Name: "PHP-FPM", Config: under(dir, cmp.Or(inTitle, last(procs.Options(args, "-y", "--fpm-config"))))}
	hasPool := false
	eachSetting(s.Config, nil, func(name, value string) {
		hasPool = hasPool || name == "pm"
		switch {
		case name == "pid" && filepath.IsAbs(value):
			s.Pidfile = value
		case name == "pm" && value != "static":
			s.Recycles = "pm = " + value
		case name == "pm.max_requests" && value != "0":
			s.Recycles = cmp.Or(s.Recycles, name)
		}
	})
	if !hasPool {
		s.Recycles = "a pm that readyd cannot read"
	}
	return s
}

// eachSetting reads an INI file, and those that it includes.
func eachSetting(file string, includedBy []string, found func(name, value string)) {
	if slices.Contains(includedBy, file) {
		return
	}
	for line := range strings.Lines(readSettings(file)) {
		line, _, _ = strings.Cut(line, ";")
		name, value, _ := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.Trim(value, "\"' \t\r\n")
		if name != "include" {
			found(name, value)
			continue
		}
		included, _ := filepath.Glob(value)
		for _, next := range included {
			eachSetting(next, append(includedBy, file), found)
		}
	}
}
