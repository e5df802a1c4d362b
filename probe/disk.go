package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/mounts"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/readiness"
)

// diskProbe passes when the file system at a path answers, and is as the keys say.
type diskProbe struct {
	path              string
	mounted, writable bool
	minBytes          int64
	minShare          float64
	call              stall.Slot[Result]
}

func diskHelp() config.Help {
	return config.Help{
		About: "The file system that holds a path answers, and is mounted, writable or has room.",
		Example: `path = "/var/lib/shop"
mounted = true
min_free = "10%"`,
		Keys: map[string]string{
			"path":     "A folder or file, which must exist.",
			"mounted":  "Something must be mounted on `path` itself, with no other mount over it.",
			"writable": "The file system must be neither read-only nor full, and take a new file in `path`.",
			"min_free": "The least space that `df` calls available: a size such as `\"2GiB\"`, or a share such as `\"10%\"`, which holds for inodes too.",
		},
	}
}

func newDisk(k *Keys) Checker {
	k.Require("path")
	refuseEmpty(k, "min_free")
	refuseNegatedGlob(k, "path")
	for _, key := range []string{"mounted", "writable"} {
		if k.Has(key) && !k.Bool(key, true) {
			k.Errorf(key, "%[1]s = false would check nothing; remove it, or for the opposite write %[1]s = true and negate = true", key)
		}
	}
	p := &diskProbe{path: k.Path("path"), mounted: k.Bool("mounted", false), writable: k.Bool("writable", false)}
	for _, amount := range k.Amounts("min_free") {
		if err := p.setMinFree(amount); err != nil {
			k.Errorf("min_free", `min_free must be one size or share, as in "2GiB" or "10%%"`)
		}
	}
	return p
}

func (p *diskProbe) setMinFree(amount string) (err error) {
	n, notNumber := text.ParseNumber(amount)
	switch {
	case p.minBytes > 0 || p.minShare > 0:
		return errors.New("a second amount")
	case notNumber != nil:
		p.minBytes, err = text.ParseSize(amount)
	case n >= 0 && (n < 1 || n == 1 && strings.HasSuffix(amount, "%")):
		p.minShare = n
	case n > 100 && !strings.HasSuffix(amount, "%"):
		p.minBytes = int64(min(n, 1<<62))
	default:
		return errors.New("10 could be meant as 10%, and as bytes would pass a full disk")
	}
	return err
}

func (p *diskProbe) Check(ctx context.Context, _ Input) Result {
	r, ok := p.call.Do(ctx, p.look)
	if !ok {
		return noAnswerFrom(p.path)
	}
	return r
}

func (p *diskProbe) look() Result {
	name, reach, err := mounts.Locate(p.path)
	if err != nil {
		return pathFailure(p.path, err)
	}
	// This comes first because it sets off an automounter, as any use of the path would.
	var stat unix.Statfs_t
	if err := unix.Statfs(reach, &stat); err != nil {
		return pathFailure(p.path, err)
	}
	usage := usageOf(&stat)
	r := Pass()
	if p.mounted || p.writable {
		r = p.judgeMount(name, reach, usage)
	}
	if r.Outcome == readiness.Pass {
		r = p.judgeRoom(usage)
	}
	return withValue(r, "free", text.Size(int64(usage.free)))
}

// diskUsage is what df shows, with sizes in bytes.
type diskUsage struct{ total, used, free, inodes, freeInodes uint64 }

// usageOf counts blocks in f_frsize. gopsutil takes f_bsize, which is only the best
// size for a write, and is 256 times as much on virtiofs.
func usageOf(s *unix.Statfs_t) diskUsage {
	block := uint64(cmp.Or(s.Frsize, s.Bsize))
	return diskUsage{total: s.Blocks * block, used: (s.Blocks - s.Bfree) * block, free: s.Bavail * block, inodes: s.Files, freeInodes: s.Ffree}
}

func (p *diskProbe) judgeMount(name, reach string, usage diskUsage) Result {
	table, err := mounts.Read()
	if err != nil {
		return unreadable("the list of mounts", err)
	}
	holder, _ := table.Holding(name)
	switch {
	case p.mounted && (holder.Point != name || holder.Type == "autofs"):
		return No("nothing is mounted on %s", p.path)
	case !p.writable:
		return Pass()
	case holder.ReadOnly:
		return No("%s is on a read-only file system", p.path)
	case usage.total > 0 && usage.free == 0:
		return No("%s is on a full file system", p.path)
	case usage.inodes > 0 && usage.freeInodes == 0:
		return No("%s is on a file system with no free inode", p.path)
	}
	switch err := tryWriting(reach); {
	case err == nil, errors.Is(err, unix.EROFS) && reach == name: // which is only the sandbox
		return Pass()
	case errors.Is(err, unix.EACCES) && os.Geteuid() == 0: // an NFS server that distrusts root
		return Pass()
	case errors.Is(err, unix.EACCES) || netclient.Starved(err):
		return unreadable(p.path, err)
	default:
		return Fail("%s cannot be written to: %v", p.path, err)
	}
}

// tryWriting makes a file that never has a name, and so leaves no trace in the folder.
// That shows an immutable folder and a file system that has shut down.
func tryWriting(dir string) error {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	switch {
	case err == nil:
		return unix.Close(fd)
	case errors.Is(err, unix.EOPNOTSUPP), errors.Is(err, unix.ENOTDIR):
		return unix.Access(dir, unix.W_OK)
	}
	return err
}

func (p *diskProbe) judgeRoom(u diskUsage) Result {
	percent := func(share float64) string { return fmt.Sprintf("%s%%", text.Number(share*100)) }
	// As in df, the blocks that are reserved for root count neither as free nor as used.
	share, inodes := float64(u.free)/float64(max(u.used+u.free, 1)), 1.0
	if u.inodes > 0 { // Btrfs has no fixed number
		inodes = float64(u.freeInodes) / float64(u.inodes)
	}
	switch {
	case p.minBytes == 0 && p.minShare == 0:
	case u.total == 0:
		return Unknown("%s is on a file system that reports no size", p.path)
	case u.free < uint64(p.minBytes):
		return No("%s has %s free, under min_free = %s", p.path, text.Size(int64(u.free)), text.Size(p.minBytes))
	case share < p.minShare:
		return No("%s has %s free (%s), under min_free = %s", p.path, percent(share), text.Size(int64(u.free)), percent(p.minShare))
	case inodes == 0 || inodes < p.minShare:
		return No("%s has only %s of its inodes free", p.path, percent(inodes))
	}
	return Pass()
}
