//go:build bench

// Package corpus scores the comparison on all of e2e/corpus, and measures what it costs.
package corpus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/corpus"
)

func TestWithoutSystemd(t *testing.T) {
	outcomes := corpus.WithoutSystemd(t, slices.Concat(corpus.Sound(), corpus.Servers(), corpus.Bad()), 25)
	score(t, outcomes)
	for _, o := range outcomes {
		if o.Name == corpus.Gross().Name && (o.Trial == 0 || o.Trial > 15*time.Second) {
			t.Errorf("a gross fault must end deploy within 15s of the trial's start: %s", o)
		}
	}
}

// The guest is emulated, and needs the processors to itself.
func TestWithSystemd(t *testing.T) {
	score(t, corpus.WithSystemd(t, corpus.Rounds()))
}

func score(t *testing.T, outcomes []corpus.Outcome) {
	t.Helper()
	slices.SortFunc(outcomes, func(a, b corpus.Outcome) int {
		return cmp.Or(cmp.Compare(min(len(b.Stopped), 1), min(len(a.Stopped), 1)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Stack, b.Stack))
	})
	var table strings.Builder
	var bad, stopped, sound, passed int
	for _, o := range outcomes {
		right := 0
		if o.Right() {
			right = 1
		}
		if o.Stopped != "" {
			bad, stopped = bad+1, stopped+right
		} else {
			sound, passed = sound+1, passed+right
		}
		fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", o.Name, o.Stack, [...]string{"WRONG", "right"}[right], o)
	}
	t.Logf("stopped %d of %d bad releases, and passed %d of %d sound ones:\n%s", stopped, bad, passed, sound, &table)
	if 10*stopped < 9*bad || passed < sound {
		t.Error("it must stop 90% of the bad releases, and pass all of the sound ones")
	}
}
