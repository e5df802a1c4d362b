package snapshot

import (
	"cmp"
	"context"
	"slices"
	"sort"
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

// ephemeral returns a test for ports that the kernel may have picked.
func ephemeral() func(port uint16) bool {
	first, last := sockets.EphemeralPorts()
	return func(port uint16) bool { return first <= port && port <= last }
}

// takeListeners leaves out those of the units in passing.
func takeListeners(ctx context.Context, passing map[string]bool) (lasting []listener, err error) {
	all, err := sockets.Listeners(sockets.TCP, sockets.UDP)
	if err != nil {
		return nil, err
	}
	isEphemeral := ephemeral()
	owned, err := sockets.WithOwners(ctx, slices.DeleteFunc(all, func(l sockets.Listener) bool {
		port := l.Address.Port() // a UDP client's socket looks like a server's
		return l.Address.Addr().IsLinkLocalUnicast() || l.Network == sockets.UDP && (isEphemeral(port) || port == dhcpClient || port == dhcp6Client)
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
	sort.Slice(lasting, func(i, j int) bool { return lasting[i].Address < lasting[j].Address })
	return slices.Compact(lasting), err
}

// forwardsForALogin is true of the sshd of one connection, which listens for ssh -R and -X.
func forwardsForALogin(p procfs.Stat) bool {
	parent, _ := procfs.ReadStat(p.Parent)
	return p.Name == "sshd-session" || p.Name == "sshd" && parent.Name == "sshd"
}

func lostListeners(ctx context.Context, before []listener, ignore Ignore) (lost []string, err error) {
	now, err := sockets.Listeners(sockets.TCP, sockets.UDP)
	if err != nil {
		return nil, err
	}
	isEphemeral := ephemeral()
	var missing, mayHaveMoved []listener
	known := map[uint16]bool{}
	for _, l := range before {
		at, err := sockets.Parse(l.Address)
		switch {
		case err != nil:
		case len(at.Among(now)) > 0:
			known[at.Port] = true
		case ignore.listener(l, at):
		case isEphemeral(at.Port):
			mayHaveMoved = append(mayHaveMoved, l)
		default:
			missing = append(missing, l)
		}
	}
	if len(mayHaveMoved) > 0 {
		// Such a port is either the kernel's pick, as rpc.statd's is, or a server's own
		// choice, as 50051 is. The first kind comes back under another number.
		moved, err := sockets.WithOwners(ctx, slices.DeleteFunc(now, func(l sockets.Listener) bool {
			return l.Network != sockets.TCP || !isEphemeral(l.Address.Port()) || known[l.Address.Port()]
		}))
		if err != nil {
			return nil, err
		}
		missing = append(missing, withoutSuccessor(mayHaveMoved, moved)...)
	}
	for _, l := range missing {
		lost = append(lost, "the listener on "+l.Address+" ("+cmp.Or(l.Program, "owner unknown")+")")
	}
	return lost, nil
}

// withoutSuccessor lets each new listener stand for one old one of the same program.
func withoutSuccessor(old []listener, new []sockets.Owned) []listener {
	for _, l := range new {
		program := ""
		if len(l.Owners) > 0 {
			program = l.Owners[0].Name
		}
		if i := slices.IndexFunc(old, func(o listener) bool { return o.Program == program }); i >= 0 {
			old = slices.Delete(old, i, i+1)
		}
	}
	return old
}
