package snapshot

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/sockets"
)

type listener struct {
	Address string `json:"address"`
	Program string `json:"program,omitempty"`
	Unit    string `json:"unit,omitempty"`
}

// The ports on which DHCP clients listen while they need to.
const dhcpClient, dhcp6Client = 68, 546

// takeListeners leaves out those of the units in passing.
func takeListeners(ctx context.Context, passing map[string]bool) (lasting []listener, err error) {
	all, err := sockets.Listeners(sockets.TCP, sockets.UDP)
	if err != nil {
		return nil, err
	}
	first, last := sockets.EphemeralPorts()
	owned, err := sockets.WithOwners(ctx, slices.DeleteFunc(all, func(l sockets.Listener) bool {
		port := l.Address.Port() // a UDP client's socket looks like a server's
		return l.Address.Addr().IsLinkLocalUnicast() || l.Network == sockets.UDP && (first <= port && port <= last || port == dhcpClient || port == dhcp6Client)
	}))
	for _, l := range owned {
		var owner sockets.Owner
		if len(l.Owners) > 0 {
			owner = l.Owners[0]
		}
		if passing[owner.Unit] || owner.PID != 0 && (procs.IsReadyd(owner.Stat) || forwardsForALogin(owner.Stat)) {
			continue
		}
		if !strings.HasSuffix(owner.Unit, ".service") {
			owner.Unit = ""
		}
		lasting = append(lasting, listener{l.String(), owner.Name, owner.Unit})
	}
	slices.SortFunc(lasting, func(a, b listener) int { return strings.Compare(a.Address, b.Address) })
	return slices.Compact(lasting), err
}

// forwardsForALogin is true of the sshd of one connection, which listens for ssh -R and -X.
func forwardsForALogin(p procfs.Stat) bool {
	parent, _ := procfs.ReadStat(p.Parent)
	return p.Name == "sshd-session" || p.Name == "sshd" && parent.Name == "sshd"
}

func lostListeners(ctx context.Context, before []listener, ignore Ignore) (lost []Loss, err error) {
	networks := []string{sockets.TCP}
	if slices.ContainsFunc(before, func(l listener) bool { return strings.HasPrefix(l.Address, sockets.UDP+":") }) {
		networks = append(networks, sockets.UDP)
	}
	now, err := sockets.Listeners(networks...)
	if err != nil {
		return nil, err
	}
	var missing, mayHaveMoved []listener
	var known []sockets.Listener
	for _, l := range before {
		at, err := sockets.Parse(l.Address)
		if err != nil {
			continue
		}
		reached := at.Among(now)
		switch {
		case len(reached) > 0:
			known = append(known, reached...)
		case ignore.listener(l, at):
		case sockets.MayBeRandom(at):
			mayHaveMoved = append(mayHaveMoved, l)
		default:
			missing = append(missing, l)
		}
	}
	if len(mayHaveMoved) > 0 {
		// Such a port is either a random pick, as rpc.statd's is, or a server's own
		// choice, as 50051 is. The first kind comes back under another number.
		moved, err := sockets.WithOwners(ctx, slices.DeleteFunc(now, func(l sockets.Listener) bool {
			return slices.Contains(known, l) || !sockets.MayBeRandom(l.Endpoint())
		}))
		if err != nil {
			return nil, err
		}
		missing = append(missing, withoutSuccessor(mayHaveMoved, moved)...)
	}
	for _, l := range missing {
		words := "the listener on " + l.Address + " (" + cmp.Or(l.Program, "owner unknown") + ")"
		lost = append(lost, Loss{Kind: Listener, Unit: l.Unit, Address: l.Address, words: words})
	}
	return lost, nil
}

// withoutSuccessor lets each new listener stand for one old one that differs only in its port.
func withoutSuccessor(old []listener, moved []sockets.Owned) []listener {
	for _, l := range moved {
		if i := slices.IndexFunc(old, func(o listener) bool { return o.movedTo(l) }); i >= 0 {
			old = slices.Delete(old, i, i+1)
		}
	}
	return old
}

func (l listener) movedTo(now sockets.Owned) bool {
	var owner sockets.Owner
	if len(now.Owners) > 0 {
		owner = now.Owners[0]
	}
	at, _ := sockets.Parse(l.Address)
	sameProgram := l.Program == owner.Name && (l.Unit == "" || l.Unit == owner.Unit)
	return sameProgram && at.Network == now.Network && at.Addr == now.Address.Addr()
}
