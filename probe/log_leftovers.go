package probe

import (
	"bytes"
	"maps"
	"slices"
	"time"
	"unicode"
)

// A release that keeps logging an error goes on with it from prepare until it is stopped.
// Those lines must not fail the release that replaces it, least of all a rollback.

const (
	maxShapes = 16
	// An error recurs if it comes again after recursAfter, and before recursWithin.
	recursAfter  = 500 * time.Millisecond
	recursWithin = 2 * time.Minute
)

// recurrences remembers when forbidden lines of each shape were first and last read.
// Several workers that log one error as they start are no recurrence.
type recurrences map[string][2]time.Time

// shapeOf leaves out the words that hold a digit, such as times and ids.
func shapeOf(line []byte) string {
	words := slices.DeleteFunc(bytes.Fields(line[:min(len(line), 512)]), func(word []byte) bool { return bytes.ContainsFunc(word, unicode.IsDigit) })
	return memoKey(string(bytes.Join(words, []byte(" "))))
}

// note takes in a line that was read in the run of that time.
func (r recurrences) note(shape string, run time.Time) {
	maps.DeleteFunc(r, func(_ string, seen [2]time.Time) bool { return run.Sub(seen[1]) > recursWithin })
	if seen, known := r[shape]; known {
		r[shape] = [2]time.Time{seen[0], run}
	} else if len(r) < maxShapes {
		r[shape] = [2]time.Time{run, run}
	}
}

func (r recurrences) shapes() (recurring []string) {
	for shape, seen := range r {
		if seen[1].Sub(seen[0]) >= recursAfter && time.Since(seen[1]) <= recursWithin {
			recurring = append(recurring, shape)
		}
	}
	slices.Sort(recurring)
	return recurring
}
