package probe

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/accounts"
	"github.com/readyd/readyd/readiness"
)

// clockSlack is how far a file server's clock may be ahead of this machine's.
const clockSlack = time.Minute

// fileAttributes holds the keys of a file probe that one stat call can judge.
type fileAttributes struct {
	kind         string
	owner, group *accounts.Name
	mode         string // four octal digits, or ""
	maxAge       time.Duration
}

func readFileAttributes(k *Keys) fileAttributes {
	refuseEmpty(k, "owner", "group", "mode")
	a := fileAttributes{
		kind:  k.Choice("kind", "", "file", "directory", "symlink", "link", "socket", "fifo", "device"),
		owner: accounts.User(k.String("owner", "")), group: accounts.Group(k.String("group", "")),
		maxAge: k.Duration("max_age", 0, time.Millisecond),
	}
	if a.kind == "link" { // Puppet's word
		a.kind = "symlink"
	}
	if mode := strings.TrimSpace(k.String("mode", "")); mode != "" {
		bits, err := strconv.ParseUint(strings.TrimPrefix(mode, "0o"), 8, 12)
		a.mode = octal(uint32(bits))
		if err != nil {
			k.Errorf("mode", `mode must be octal digits in quotes, as in "0640"`)
		}
	}
	return a
}

func octal(mode uint32) string { return strconv.FormatUint(uint64(mode&0o7777|0o10000), 8)[1:] }

func kindOfFile(info fs.FileInfo) string {
	switch mode := info.Mode(); {
	case mode.IsRegular():
		return "file"
	case mode.IsDir():
		return "directory"
	case mode&fs.ModeSocket != 0:
		return "socket"
	case mode&fs.ModeNamedPipe != 0:
		return "fifo"
	}
	return "device"
}

// judge looks at what the path leads to.
func (a fileAttributes) judge(ctx context.Context, path string, info fs.FileInfo) Result {
	stat, age := info.Sys().(*syscall.Stat_t), time.Since(info.ModTime())
	switch {
	case a.kind != "" && a.kind != "symlink" && a.kind != kindOfFile(info):
		return No("%s is a %s, not a %s", path, kindOfFile(info), a.kind)
	case a.mode != "" && a.mode != octal(stat.Mode) && a.mode == octal(decimalAsOctal(stat.Mode)):
		return Fail(`%s has mode %s, not %s; if that was written as a number, write mode = "%[2]s"`, path, octal(stat.Mode), a.mode)
	case a.mode != "" && a.mode != octal(stat.Mode):
		return No("%s has mode %s, not %s", path, octal(stat.Mode), a.mode)
	case a.maxAge > 0 && age > a.maxAge:
		return No("%s was last modified %s ago, over max_age = %s", path, text.Duration(age), text.Duration(a.maxAge))
	case a.maxAge > 0 && age < -clockSlack:
		return Fail("%s is dated in the future, so its age is not known", path)
	}
	if r := judgeID(ctx, path, "owner", a.owner, stat.Uid); r.Outcome != readiness.Pass {
		return r
	}
	return judgeID(ctx, path, "group", a.group, stat.Gid)
}

// decimalAsOctal returns what mode = 0o644, or YAML's 0644, is taken for: both arrive as 420.
func decimalAsOctal(mode uint32) uint32 {
	bits, _ := strconv.ParseUint(strconv.Itoa(int(mode&0o7777)), 8, 12)
	return uint32(bits)
}

func judgeID(ctx context.Context, path, key string, name *accounts.Name, have uint32) Result {
	if name.String() == "" {
		return Pass()
	}
	switch want, err := name.ID(ctx); {
	case err != nil:
		return Unknown("%v", err)
	case have != want:
		return No("the %s of %s is %d, not %s", key, path, have, name)
	}
	return Pass()
}

// judgeTarget passes a link that holds target, or another way to the same place. As
// in the link, a relative target starts from the link's folder.
func judgeTarget(link, target string) Result {
	holds, err := os.Readlink(link)
	if err != nil {
		return pathFailure(link, err)
	}
	if holds == target {
		return Pass()
	}
	wanted := target
	if !filepath.IsAbs(target) {
		wanted = filepath.Dir(link) + "/" + target // Join would drop a .. that follows a link
	}
	leadsTo, err := filepath.EvalSymlinks(link)
	if wanted, missing := filepath.EvalSymlinks(wanted); err == nil && missing == nil && wanted == leadsTo {
		return Pass()
	}
	return No("%s links to %s, not %s", link, holds, target)
}
