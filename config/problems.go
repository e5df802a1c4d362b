package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/text"
)

// maxProblems bounds the work on a hopeless file: finding a line reads the whole file.
const maxProblems = 100

// place is where a key is defined.
type place struct {
	file *file
	key  []string
}

func (p place) child(key string) place {
	return place{p.file, append(slices.Clip(p.key), key)}
}

func (p place) line() int { return max(p.file.line(p.key), 1) }

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file.path, p.line()) }

// resolve makes path absolute, taking it as relative to the file that names it.
func (p place) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	path = filepath.Join(filepath.Dir(p.file.path), path)
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

type problem struct {
	file    *file
	line    int // 0 for the file as a whole
	message string
}

// problems gathers the mistakes of one Load.
type problems struct {
	list    []problem
	omitted int
	// warnings refuse nothing.
	warnings []string
	// tables are checked for unread keys at the end.
	tables []*Table
	// incomplete means that a file was left out, so what seems missing may be in it.
	incomplete bool
	secrets    *Masker
	// asked is nil unless Inspect wants to know what each table was asked for.
	asked map[*Table]map[string]*Setting
}

func (p *problems) add(at place, format string, args ...any) {
	if len(p.list) >= maxProblems {
		p.omitted++
		return
	}
	p.addLine(at.file, at.line(), format, args...)
}

func (p *problems) addLine(f *file, line int, format string, args ...any) {
	p.list = append(p.list, problem{f, line, text.Line(fmt.Sprintf(format, args...), 1000)})
}

func (p *problems) warn(format string, args ...any) {
	if line := text.Line(fmt.Sprintf(format, args...), 1000); len(p.warnings) < maxProblems && !slices.Contains(p.warnings, line) {
		p.warnings = append(p.warnings, line)
	}
}

func (p *problems) err() error {
	if len(p.list) == 0 {
		return nil
	}
	slices.SortStableFunc(p.list, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.file.order, b.file.order), cmp.Compare(a.line, b.line))
	})
	var lines []string
	for _, e := range p.list {
		if e.line == 0 {
			lines = append(lines, fmt.Sprintf("%s: %s", e.file.path, e.message))
		} else {
			lines = append(lines, fmt.Sprintf("%s:%d: %s", e.file.path, e.line, e.message))
		}
	}
	lines = slices.Compact(lines) // a key may be read twice
	if p.omitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more mistakes", p.omitted))
	}
	return errors.New(strings.Join(lines, "\n"))
}
