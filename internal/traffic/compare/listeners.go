package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/sockets"
)

// lateListener is how long into a trial a port may still open, as after a warm-up.
const lateListener = 15.0

func judgeListeners(p pair) Row {
	before, after := slices.Concat(p.before.Listeners, p.before.Unfixed), slices.Concat(p.after.Listeners, p.after.Unfixed)
	row := figures(someOf(before), someOf(after))
	switch {
	case p.first():
		return row.notSeen(noEarlierRelease)
	case p.before.Closed != "":
		return row.notSeen("%s", p.before.Closed)
	case len(before) == 0:
		return row.notSeen("it had none")
	case p.after.Closed != "":
		return row.unknown("%s", p.after.Closed)
	}
	var now []string // a listener may move from one of the programs to another
	for _, program := range p.After.Programs {
		now = slices.Concat(now, program.Listeners, program.Unfixed)
	}
	successors := 0
	for _, address := range p.after.Unfixed {
		if !slices.Contains(before, address) {
			successors++
		}
	}
	for _, address := range before {
		covered, narrower := cover(address, now)
		switch {
		case covered:
		case narrower != "" && p.lasted(patience/2):
			return row.worse("it listens on %s, and no longer on %s", narrower, address)
		case slices.Contains(p.before.Unfixed, address) && successors > 0:
			successors--
		case p.lasted(lateListener):
			return row.worse("it no longer listens on %s", address)
		}
	}
	return row
}

// cover reports whether the clients of an address reach one of the listeners. If not, it
// returns one on the same port, if there is any.
func cover(address string, listeners []string) (covered bool, samePort string) {
	was, _ := sockets.Parse(address)
	for _, listener := range listeners {
		is, _ := sockets.Parse(listener)
		if listener == address {
			return true, ""
		}
		if is.Network != was.Network || is.Port != was.Port || is.Port == 0 {
			continue
		}
		if is.Addr.IsUnspecified() && (is.Addr.Is6() || was.Addr.Is4()) {
			return true, ""
		}
		samePort = listener
	}
	return false, samePort
}

func someOf(items []string) string {
	const shown = 2
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
