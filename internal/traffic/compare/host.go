package compare

import (
	"maps"
	"slices"
)

func judgeHost(t *Trial) Row {
	before, after := t.Before.Host, t.After.Host
	var lost, doubtful []string
	for _, what := range slices.Sorted(maps.Keys(after.Lost)) {
		// A neighbour that is being restarted is lost for a moment.
		if after.Lost[what] >= patience || t.over() && after.Lost[what] >= t.Elapsed/2 {
			lost = append(lost, what)
		} else {
			doubtful = append(doubtful, what)
		}
	}
	for _, timer := range t.After.Timers {
		if t.lasted(patience) && t.Before.timer(timer.Name).Active && !timer.Active {
			lost = append(lost, timer.Name+" (not running)")
		}
	}
	row := figures(counted(float64(before.Size), "thing", "things"), "all still there")
	switch {
	case len(lost) > 0:
		row.After = whole(float64(len(lost))) + " lost"
		return row.worse("lost: %s", someOf(lost))
	case before.Unreadable != "":
		return Row{}.notSeen("before the change, %s", before.Unreadable)
	case len(before.Snapshot) == 0:
		return Row{}.notSeen("it was not looked at before the change")
	case after.Unreadable != "":
		row.After = ""
		return row.unknown("%s", after.Unreadable)
	case len(doubtful) > 0 && t.over():
		row.After = whole(float64(len(doubtful))) + " lost"
		return row.waiting("waiting for %s to come back", someOf(doubtful))
	}
	return row
}
