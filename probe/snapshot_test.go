package probe

import (
	"testing"
	"time"

	"github.com/readyd/readyd/readiness"
)

// e2e/services and e2e/systemd take real snapshots, on hosts where no other test starts and stops servers.

func TestSnapshotJudgesOneChange(t *testing.T) {
	const empty, lost = `{"version":1}`, `{"version":1,"mounts":[{"point":"/no/such/mount"}]}`
	s := newSubject(t, "type = 'snapshot'")
	s.gives(t, readiness.Unknown, "run readyd prepare web")
	for name, c := range map[string]struct {
		memo  string
		stage Stage
		ago   time.Duration
		want  readiness.Result
		spent bool
	}{
		"never ready":          {empty, Starting, 2 * time.Hour, readiness.Pass, false},
		"just ready":           {empty, Sliding, time.Minute, readiness.Pass, false},
		"ready long ago":       {empty, Sliding, 2 * time.Hour, readiness.Pass, true},
		"a loss does not pass": {lost, Sliding, 2 * time.Hour, readiness.Fail, false},
		"spent":                {snapshotSpent, Sliding, 2 * time.Hour, readiness.Pass, false},
		"unreadable":           {"{", Starting, 0, readiness.Unknown, false},
	} {
		s.in.Span, s.in.BeganAt = Span{Stage: c.stage, Memo: c.memo}, time.Now().Add(-c.ago)
		if r := s.gives(t, c.want, ""); (r.Memo == snapshotSpent) != c.spent {
			t.Errorf("%s: got %+v", name, r)
		}
	}
	s.in.Span.Memo, s.in.Prepared = snapshotSpent, lost
	if r := s.gives(t, readiness.Fail, "the mount /no/such/mount"); r.Memo != lost {
		t.Errorf("a change without a begin left the memo %q", r.Memo)
	}
}

func TestSnapshotComparesWithWhatWasBeforeTheFirstTry(t *testing.T) {
	const afterTheLoss, before = `{"version":2}`, `{"version":2,"mounts":[{"point":"/no/such/mount"}]}`
	s := newSubject(t, "type = 'snapshot'")
	s.in.Before, s.in.Span.Memo = before, afterTheLoss
	if memo, err := s.Prepare(t.Context(), s.in); memo != before || err != nil {
		t.Errorf("a retry noted %q, %v", memo, err)
	}
	s.in.Accept = []string{"cpu"}
	if shown := s.gives(t, readiness.Fail, "the mount /no/such/mount").Findings; len(shown) != 1 || shown[0].Signal != "host" {
		t.Errorf("a loss is shown as %+v", shown)
	}
	s.in.Accept = []string{"cpu", "host"}
	if shown := s.passes(t).Findings; len(shown) != 1 || shown[0].Judgement != readiness.Accepted {
		t.Errorf("an accepted loss is shown as %+v", shown)
	}
}
