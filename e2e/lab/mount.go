//go:build e2e || bench || soak

package lab

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

// PrivateMounts returns a node like n whose commands and agents share a mount
// namespace of their own. The test itself goes on seeing the machine's files.
func (n *Node) PrivateMounts(t testing.TB) *Node {
	t.Helper()
	holder := n.Start(t, "unshare", "--mount", "--propagation=private", "sh", "-c", "echo made && exec sleep infinity")
	Eventually(t, "a mount namespace", func() error {
		if !holder.Running() {
			t.Fatalf("cannot make a mount namespace, which needs root: %s", holder.Wait(t))
		}
		if holder.Output() != "made\n" {
			return errors.New("it is not made yet")
		}
		return nil
	})
	private := *n
	private.mounts = fmt.Sprintf("/proc/%d/ns/mnt", holder.PID())
	return &private
}

// DeadMount covers dir with a FUSE mount that never answers, as with a dead NFS
// server. The node must come from [Node.PrivateMounts]. Processes that already
// run there meet the mount too, and the test still sees the folder beneath.
//
// revive uncovers the folder, and the calls that were stuck fail with ENOTCONN or
// ECONNABORTED. It is also called when the test ends.
func DeadMount(t testing.TB, n *Node, dir string) (revive func()) {
	t.Helper()
	if n.mounts == "" {
		t.Fatal("DeadMount needs a node from PrivateMounts")
	}
	must(t, os.MkdirAll(dir, 0o755))
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	must(t, err)
	revive = sync.OnceFunc(func() {
		defer device.Close()
		n.Run(t, "umount", "--lazy", "--internal-only", "--no-canonicalize", dir).Expect(t, 0)
	})
	mount := n.Command("mount", "--internal-only", "--no-canonicalize", "--no-mtab", "-t", "fuse",
		"-o", "fd=3,rootmode=40000,user_id=0,group_id=0,allow_other", "dead", dir)
	mount.ExtraFiles = []*os.File{device}
	Run(t, mount).Expect(t, 0)
	t.Cleanup(revive)
	return revive
}
