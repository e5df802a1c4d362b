package snapshot

import (
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/mounts"
)

type mount struct {
	Point    string `json:"point"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// passingMounts is where the kernel, logins, snaps and container engines mount things of their own,
// and where programs mount what they name anew at each start.
var passingMounts = Ignore{
	"/proc", "/sys", "/dev", "/run", "/snap", "/var/lib/snapd/snap", "/var/snap/*/common/*",
	"/var/lib/docker/*", "/var/lib/containerd/*", "/var/lib/containers/*/*", "/var/lib/kubelet/*", "/var/lib/lxcfs",
	"/var/lib/schroot/*", "/home/*/.local/share/containers", "/tmp/.mount_*", "/tmp/tmp.*", "/tmp/snap.*", "/tmp/containerd-mount*",
}

func takeMounts() ([]mount, error) {
	table, err := mounts.Read()
	return lastingMounts(table), err
}

func lastingMounts(table mounts.Table) (lasting []mount) {
	for _, m := range table {
		ofALogin := slices.Contains([]string{"ecryptfs", "fuse.gvfsd-fuse", "fuse.portal"}, m.Type)
		if !passingMounts.mount(m.Point) && m.Type != "nsfs" && !ofALogin && !strings.Contains(m.Point, "/.zfs/snapshot/") {
			lasting = append(lasting, mount{m.Point, m.ReadOnly})
		}
	}
	return lasting
}

func lostMounts(before []mount, ignore Ignore) ([]Loss, error) {
	table, err := mounts.Read()
	return missingFrom(table, before, ignore), err
}

func missingFrom(table mounts.Table, before []mount, ignore Ignore) (lost []Loss) {
	for _, m := range before {
		switch now, _ := table.Holding(m.Point); {
		case ignore.mount(m.Point) || m.Point == "/" && ignore.matches("/"), now.Type == "autofs": // it is mounted when it is next used
		case now.Point != m.Point:
			lost = append(lost, Loss{Kind: Mount, words: "the mount " + m.Point})
		case now.ReadOnly && !m.ReadOnly:
			lost = append(lost, Loss{Kind: Mount, words: "the mount " + m.Point + " (now read-only)"})
		}
	}
	return lost
}
