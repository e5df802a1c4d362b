//go:build e2e || bench || soak

package lab

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
)

// NewCluster is [NewNetwork] with a host name for each node, as on real machines:
// node1, node2 and so on. Servers derive names and ids from it.
func NewCluster(t testing.TB, size int) *Network {
	t.Helper()
	w, hosts := NewNetwork(t, size), "127.0.0.1 localhost\n"
	for i, n := range w.Nodes {
		hosts += fmt.Sprintf("%s node%d\n", n.IP, i+1)
	}
	file := WriteFile(t, filepath.Join(Dir(t), "hosts"), hosts)
	for i, n := range w.Nodes {
		name := fmt.Sprint("node", i+1)
		holder := n.Start(t, "unshare", "--uts", "--mount", "--propagation=private", "sh", "-c",
			`hostname "$1" && mount --bind "$2" /etc/hosts && echo named && exec sleep infinity`, "sh", name, file)
		Eventually(t, "a host name", func() error {
			if !holder.Running() {
				t.Fatalf("cannot give a node a host name: %s", holder.Wait(t))
			}
			if holder.Output() != "named\n" {
				return errors.New("it is not set yet")
			}
			return nil
		})
		n.mounts, n.hostname = fmt.Sprintf("/proc/%d/ns/mnt", holder.PID()), fmt.Sprintf("/proc/%d/ns/uts", holder.PID())
		n.Run(t, "hostname").Expect(t, 0, name)
	}
	return w
}
