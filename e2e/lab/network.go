//go:build e2e || bench || soak

package lab

import (
	"fmt"
	"strings"
	"testing"
)

// Network is a set of namespaces on one bridge, with no link to anything else.
// Every Network has the same addresses, and none can reach another.
type Network struct {
	// Nodes[i] has the address 10.77.0.(i+1).
	Nodes []*Node
	// Switch holds the bridge. It reaches every node, partitioned or not.
	Switch *Node
}

// NewNetwork returns a network of size nodes.
func NewNetwork(t testing.TB, size int) *Network {
	t.Helper()
	w := &Network{Switch: Isolated(t)}
	w.Switch.IP = "10.77.0.254"
	w.Switch.feed(t, "link add br0 up type bridge\naddress add "+w.Switch.IP+"/24 dev br0\n", "ip", "-batch", "-")
	for i := range size {
		n := Isolated(t)
		n.IP = fmt.Sprintf("10.77.0.%d", i+1)
		w.Switch.feed(t, fmt.Sprintf("link add port%d up master br0 type veth peer name eth0 netns %s\n", i, n.path()), "ip", "-batch", "-")
		n.feed(t, "address add "+n.IP+"/24 dev eth0\nlink set eth0 up\n", "ip", "-batch", "-")
		w.Nodes = append(w.Nodes, n)
	}
	return w
}

// Partition silently drops all packets between Nodes[i] and the other nodes.
// They are dropped on arrival, since a sender would be told of its own filter.
func (w *Network) Partition(t testing.TB, i int) {
	t.Helper()
	for j, n := range w.Nodes {
		from := w.Nodes[i].IP
		if j == i {
			from = "!= " + w.Switch.IP
		}
		n.feed(t, `table ip partition {
			chain arrivals { type filter hook input priority 0; iifname "eth0" ip saddr `+from+` drop; }
		}
		`, "nft", "-f", "-")
	}
}

// Heal ends every partition.
func (w *Network) Heal(t testing.TB) {
	t.Helper()
	for _, n := range w.Nodes {
		n.feed(t, "table ip partition\ndelete table ip partition\n", "nft", "-f", "-")
	}
}

// feed runs a command that reads its instructions from stdin.
func (n *Node) feed(t testing.TB, input string, args ...string) {
	t.Helper()
	cmd := n.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	Run(t, cmd).Expect(t, 0)
}
