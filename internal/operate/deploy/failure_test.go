package deploy

import (
	"testing"

	"github.com/readyd/readyd/readiness"
)

func TestWhichFailuresHaveJournalLinesToWaitFor(t *testing.T) {
	for _, c := range []struct {
		values map[string]string
		want   bool
	}{
		{nil, false},
		{map[string]string{"restarts": "0"}, false},
		{map[string]string{"restarts": "0", "last_exit": "1"}, true},
		{map[string]string{"restarts": "1"}, true},
	} {
		if got := awaitsJournal(readiness.Probe{Type: "service", Result: readiness.Fail, Values: c.values}); got != c.want {
			t.Errorf("%v: got %t", c.values, got)
		}
	}
}
