package packages

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type rpm struct{ dir string }

func (r *rpm) files(ctx context.Context) (paths []string, err error) {
	if r.dir == "" {
		if !exists("/usr/bin/rpm") && !exists("/bin/rpm") && !exists("/usr/local/bin/rpm") {
			return nil, nil
		}
		rows, err := ask(ctx, []string{"rpm", "--eval", "%{_dbpath}"}, 0, 1)
		if len(rows) == 0 {
			return nil, err
		}
		r.dir = rows[0][0]
	}
	// SQLite, Berkeley DB and ndb. Their other files change with every query.
	for _, name := range []string{"rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages", "Packages.db"} {
		paths = append(paths, filepath.Join(r.dir, name))
	}
	return paths, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (r *rpm) query(ctx context.Context, names []string) (found []Package, err error) {
	const format = `%{NAME}\t%{ARCH}\t%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\t%{DBINSTANCE}\t[%{PROVIDENAME} ]\n`
	rows, err := ask(ctx, append([]string{"rpm", "--dbpath", r.dir, "--query", "--queryformat", format, "--"}, names...), len(names), 5)
	serial := func(row []string) int {
		n, _ := strconv.Atoi(row[3])
		return n
	}
	slices.SortFunc(rows, func(a, b []string) int { return serial(b) - serial(a) })
	for _, row := range rows {
		p := Package{Name: row[0], Arch: row[1], Version: row[2], SideBySide: slices.ContainsFunc(strings.Fields(row[4]), keepsOldVersions), fromRPM: true}
		// An upgrade that was cut short leaves the old entry, but not its files.
		replaced := slices.ContainsFunc(found, func(newer Package) bool { return newer.Name == p.Name && newer.Arch == p.Arch })
		if p.SideBySide || !replaced {
			found = append(found, p)
		}
	}
	return found, err
}

// keepsOldVersions knows the capabilities for which dnf and zypper install a new version beside the old.
func keepsOldVersions(capability string) bool {
	return capability == "kernel" || strings.HasPrefix(capability, "installonlypkg(") || strings.HasPrefix(capability, "multiversion(")
}
