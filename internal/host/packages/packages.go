// Package packages asks dpkg and rpm what is installed.
package packages

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/files"
	"github.com/readyd/readyd/internal/host/script"
)

// Package is one entry of a package database, whose files are on the disk or partly so.
type Package struct {
	Name, Arch string
	// Version is [EPOCH:]VERSION[-REVISION].
	Version string
	// Unfinished is dpkg's word for a package that is not fully installed, or "".
	Unfinished string
	// SideBySide marks a package, such as a kernel, of which rpm keeps several versions.
	SideBySide bool

	fromRPM bool
}

// QueryError is a tool's failure to answer.
type QueryError struct {
	Tool string
	script.Result
}

func (e *QueryError) Error() string {
	if e.ExitCode < 0 {
		return e.Tool + ": " + e.Cause
	}
	return e.Tool + " cannot read its database"
}

// Finder looks for the same packages again and again. It starts a process only when
// a database has changed.
type Finder struct {
	names     []string
	databases []*database
}

// NewFinder touches nothing on the machine. A name may have an architecture, as in
// libc6:i386 or glibc.i686.
func NewFinder(names []string) *Finder {
	return &Finder{names, []*database{{manager: dpkg{dir: "/var/lib/dpkg"}}, {manager: &rpm{}}}}
}

// Find returns the entries of each name, in the order of the names.
func (f *Finder) Find(ctx context.Context) ([][]Package, error) {
	found, asked := make([][]Package, len(f.names)), false
	for _, db := range f.databases {
		if !slices.ContainsFunc(found, func(p []Package) bool { return p == nil }) {
			break
		}
		all, exists, err := db.read(ctx, f.names)
		if err != nil {
			return nil, err
		}
		asked = asked || exists
		for i, name := range f.names {
			for _, p := range all {
				if name == p.Name || name == p.Name+":"+p.Arch || name == p.Name+"."+p.Arch {
					found[i] = append(found[i], p)
				}
			}
		}
	}
	if !asked {
		return nil, errors.New("this machine has no database of dpkg or rpm")
	}
	return found, nil
}

type manager interface {
	// files returns the paths of which one changes whenever the database does.
	files(ctx context.Context) ([]string, error)
	query(ctx context.Context, names []string) ([]Package, error)
}

// database keeps a manager's latest answer.
type database struct {
	manager
	stamps []files.Stamp // from before the answer; nil if it must not be used again
	answer []Package
}

func (db *database) read(ctx context.Context, names []string) (answer []Package, exists bool, err error) {
	paths, err := db.files(ctx)
	if err != nil {
		return nil, false, err
	}
	var stamps []files.Stamp
	settled := true
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, false, fmt.Errorf("cannot look at %s: %w", path, text.WithoutPath(err))
		case info.Size() > 0: // a mere query makes SQLite touch an empty log
			stamps = append(stamps, files.StampOf(info))
			settled = settled && files.StampOf(info).Settled()
		}
	}
	if stamps == nil {
		// rpm would create the database that it was asked about.
		return nil, false, nil
	}
	if !slices.Equal(stamps, db.stamps) {
		db.stamps = nil
		if db.answer, err = db.query(ctx, names); err == nil && settled {
			db.stamps = stamps
		}
	}
	return db.answer, true, err
}

// ask runs a tool that exits with up to mayExit when it lacks a package, and returns
// the fields of each line that has so many.
func ask(ctx context.Context, args []string, mayExit, fields int) (rows [][]string, err error) {
	r := script.Run(ctx, script.Command{Args: args, Env: []string{"LC_ALL=C"}, MaxOutput: 1 << 20})
	// To rpm's exit code, a database that it cannot open is one that lacks the package.
	if r.ExitCode < 0 || r.ExitCode > mayExit || r.Truncated || strings.Contains(r.Output, "error: ") {
		return nil, &QueryError{args[0], r}
	}
	for line := range strings.Lines(string(r.Stdout)) {
		if row := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); len(row) == fields {
			rows = append(rows, row)
		}
	}
	return rows, nil
}
