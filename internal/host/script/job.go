package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// job is a Command with everything looked up.
type job struct {
	Path       string
	Args       []string
	Dir        string
	Env        []string
	Credential *syscall.Credential // nil to stay the same user
	// Tag tells this run's processes from all others on the machine.
	Tag uint64

	searchPath string
}

func newJob(ctx context.Context, c Command) (*job, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("the command is empty")
	}
	j := &job{Args: c.Args, Dir: cmp.Or(c.Dir, "/"), Tag: 1<<62 | rand.Uint64N(1<<62)}
	env := map[string]string{"PATH": defaultPath, "LANG": "C.UTF-8", "HOME": "/"}
	account, err := user.Current()
	if c.User != "" {
		if account, err = lookupUser(ctx, c.User); err != nil {
			return nil, err
		}
		if j.Credential, err = credential(account, strings.Contains(c.User, ":")); err != nil {
			return nil, err
		}
	}
	if err == nil && account.Username != "" {
		env["HOME"], env["USER"], env["LOGNAME"] = account.HomeDir, account.Username, account.Username
	}
	for _, pair := range c.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		j.Env = append(j.Env, name+"="+env[name])
	}
	j.searchPath = env["PATH"]
	j.Path = j.find(c.Args[0])
	if j.Path == "" {
		return nil, fmt.Errorf("the program %s is missing: it is not in %s", c.Args[0], j.searchPath)
	}
	return j, nil
}

// find returns the file that a program's name stands for, or "" if the search
// path has none. It prefers an executable one.
func (j *job) find(name string) (path string) {
	if filepath.IsAbs(name) {
		return name
	}
	if strings.Contains(name, "/") {
		return filepath.Join(j.Dir, name)
	}
	for _, dir := range filepath.SplitList(j.searchPath) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(j.Dir, dir)
		}
		candidate := filepath.Join(dir, name)
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() {
			if info.Mode()&0o111 != 0 {
				return candidate
			}
			path = cmp.Or(path, candidate)
		}
	}
	return path
}

// lookupUser finds NAME, UID or UID:GID. Numbers need not be in any user database.
func lookupUser(ctx context.Context, name string) (*user.User, error) {
	uid, gid, hasGroup := strings.Cut(name, ":")
	if !isID(uid) || hasGroup && !isID(gid) {
		if account, err := user.Lookup(name); err == nil {
			return account, nil
		}
		fields, err := Getent(ctx, "passwd", name)
		if err != nil {
			return nil, err
		}
		fields = append(fields, "", "", "")
		return &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3], HomeDir: fields[5]}, nil
	}
	account := user.User{Uid: uid, Gid: uid}
	if known, err := user.LookupId(uid); err == nil {
		account = *known
	}
	account.Gid = cmp.Or(gid, account.Gid)
	return &account, nil
}

// Getent returns the fields of a "passwd" or "group" entry, of which the third is its
// id. A static binary reads only the files in /etc, so this is how to reach LDAP and the like.
func Getent(ctx context.Context, database, name string) ([]string, error) {
	kind := strings.Replace(database, "passwd", "user", 1)
	r := Run(ctx, Command{Args: []string{"getent", database, "--", name}, MaxOutput: 1024})
	fields := strings.Split(string(r.Stdout), ":")
	switch {
	case r.ExitCode == 2:
		return nil, fmt.Errorf("there is no %s %q", kind, name)
	case r.ExitCode != 0:
		return nil, fmt.Errorf("cannot look up the %s %q with getent: %s", kind, name, r.Cause)
	case len(fields) < 3 || !isID(fields[2]):
		return nil, fmt.Errorf("getent's answer for the %s %q could not be understood", kind, name)
	}
	return fields, nil
}

func isID(s string) bool {
	_, err := strconv.ParseUint(s, 10, 32)
	return err == nil
}

func credential(account *user.User, groupGiven bool) (*syscall.Credential, error) {
	if account.Uid == strconv.Itoa(os.Geteuid()) && (!groupGiven || account.Gid == strconv.Itoa(os.Getegid())) {
		return nil, nil
	}
	groups, _ := account.GroupIds() // a bare number has none
	var ids []uint32
	for _, s := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(s, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("the user %q has an invalid id", account.Username)
		}
		ids = append(ids, uint32(id))
	}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}
