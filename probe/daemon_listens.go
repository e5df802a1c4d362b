package probe

import (
	"context"
	"slices"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/readiness"
)

// judgeListens passes if something listens at each endpoint, and all that does is the daemon's own.
func (d *daemon) judgeListens(ctx context.Context, what string, own []procfs.Stat, parts []*running) Result {
	if len(d.listens) == 0 {
		return Pass()
	}
	wanted, silent, err := d.listeners()
	if err != nil {
		return cannotLook(ctx, "list the listeners", err)
	}
	var leftover []procfs.Stat
	var activated []sockets.Endpoint
	for _, up := range parts {
		leftover, activated = append(leftover, up.leftover...), append(activated, up.sockets...)
	}
	// An orphan may hold the very socket that the new run inherited.
	if held, _, _ := sockets.HeldBy(leftover, wanted); len(held) > 0 {
		return Fail("%s is held by a process left over from an earlier run of %s%s", held[0], what, d.leftoverHolder(ctx, held[0], leftover))
	}
	_, others, err := sockets.HeldBy(own, wanted)
	if len(others) > 0 && len(activated) > 0 && err == nil {
		var held []sockets.Listener
		held, others, err = sockets.HeldBy([]procfs.Stat{{PID: 1}}, others)
		others = append(others, slices.DeleteFunc(held, func(l sockets.Listener) bool { return slices.Contains(activated, l.Endpoint()) })...)
	}
	if err != nil {
		return cannotLook(ctx, "see which sockets "+what+" holds", err)
	}
	for _, l := range others {
		owners := d.ownersOf(ctx, l)
		switch {
		case len(owners) > 0 && owners[0].PID != 1 && procs.Descends(owners[0].Stat, own):
			// A reload has just forked it.
		case len(owners) > 0:
			return Fail("%s is held by %s, not by %s", l, owners[0], what)
		case ctx.Err() != nil:
			return cannotLook(ctx, "find who holds "+l.String(), ctx.Err())
		default:
			var now []sockets.Listener
			if now, silent, err = d.listeners(); err != nil || slices.Contains(now, l) {
				return Fail("%s is held by the kernel or a process that readyd may not look at, not by %s", l, what)
			}
			// A reload has just closed it.
		}
	}
	if len(silent) > 0 && slices.ContainsFunc(own, func(p procfs.Stat) bool { return !procfs.SharesNetwork(p.PID) }) {
		return Unknown("nothing listens on %s in readyd's network namespace, and %s has another; ask it with a tcp or http probe", silent[0], what)
	}
	if len(silent) > 0 {
		return Fail("%s is up, but nothing listens on %s%s", what, silent[0], d.insteadOf(silent[0], own))
	}
	for _, up := range parts {
		if !up.mustListen {
			continue
		}
		// The other may be an orphan that keeps the port from it.
		if held, _, err := sockets.HeldBy(up.own, wanted); len(held) == 0 && err == nil {
			return Unknown("%s matches too, and does not hold %s; end the one that is left over, or say which is meant with cmdline, user or pidfile", up.what, wanted[0])
		}
	}
	return Pass()
}

// holdsEveryListener reports whether one process is enough to pass listens, which spares a scan for its descendants.
func (d *daemon) holdsEveryListener(main procfs.Stat) bool {
	wanted, silent, err := d.listeners()
	if err != nil || len(silent) > 0 {
		return false
	}
	_, others, _ := sockets.HeldBy([]procfs.Stat{main}, wanted)
	return len(others) == 0
}

// insteadOf words which other address an endpoint's port is bound to, or else which other port the daemon has taken.
func (d *daemon) insteadOf(e sockets.Endpoint, own []procfs.Stat) string {
	if e.Port == 0 {
		return ""
	}
	all, _ := sockets.Listeners(e.Network)
	if onPort := (sockets.Endpoint{Network: e.Network, Port: e.Port}).Among(all); len(onPort) > 0 {
		if held, _, err := sockets.HeldBy(own, onPort); len(held) > 0 {
			return ", only on " + held[0].String()
		} else if err != nil {
			return ", only on " + onPort[0].String()
		}
	}
	held, _, _ := sockets.HeldBy(own, all)
	for _, l := range held {
		if !slices.ContainsFunc(d.listens, func(wanted sockets.Endpoint) bool { return wanted.Port == l.Endpoint().Port }) {
			return "; it does on " + l.String()
		}
	}
	return ""
}

// listeners returns those that listens names, and the endpoints that have none.
func (d *daemon) listeners() (found []sockets.Listener, silent []sockets.Endpoint, err error) {
	var networks []string
	for _, e := range d.listens {
		if !slices.Contains(networks, e.Network) {
			networks = append(networks, e.Network)
		}
	}
	all, err := sockets.Listeners(networks...)
	for _, e := range d.listens {
		reached := e.Among(all)
		if len(reached) == 0 {
			silent = append(silent, e)
		}
		found = append(found, slices.DeleteFunc(reached, func(l sockets.Listener) bool { return slices.Contains(found, l) })...)
	}
	return found, silent, err
}

// ownersOf remembers what it finds, since a search reads every process's descriptors.
func (d *daemon) ownersOf(ctx context.Context, l sockets.Listener) []sockets.Owner {
	if known, ok := d.holders[l.Inode]; ok {
		if len(known) == 0 {
			return nil
		}
		if now, _ := procfs.ReadStat(known[0].PID); now.Same(known[0].Stat) && now.Alive() {
			return known
		}
	}
	found, err := sockets.WithOwners(ctx, []sockets.Listener{l})
	if err != nil {
		return nil
	}
	const remembered = 64
	if d.holders == nil || len(d.holders) > remembered {
		d.holders = map[uint64][]sockets.Owner{}
	}
	d.holders[l.Inode] = found[0].Owners
	return found[0].Owners
}

func (d *daemon) leftoverHolder(ctx context.Context, l sockets.Listener, leftover []procfs.Stat) string {
	for _, owner := range d.ownersOf(ctx, l) {
		if slices.ContainsFunc(leftover, owner.Same) {
			return ": " + owner.String()
		}
	}
	return ""
}

// withHolders adds to the failure of a daemon that is not running who has its
// port, which is often why it could not start.
func (d *daemon) withHolders(ctx context.Context, r Result) Result {
	if r.Outcome != readiness.Fail || len(d.listens) == 0 {
		return r
	}
	found, _, _ := d.listeners()
	for _, l := range found {
		if owners := d.ownersOf(ctx, l); len(owners) > 0 && owners[0].PID != 1 {
			r.Cause += "; " + l.String() + " is held by " + owners[0].String()
			break
		}
	}
	return r
}
