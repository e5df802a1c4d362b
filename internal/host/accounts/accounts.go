// Package accounts finds users and groups as the C library does. A static binary reads
// only /etc/passwd and /etc/group, so getent is asked for those of LDAP and the like.
package accounts

import (
	"context"
	"os/user"
	"strconv"
	"time"

	"github.com/readyd/readyd/internal/host/script"
)

// remembered is how long getent's answer stands, so that not every run starts a process.
const remembered = time.Minute

// Name is a user or a group, by name or number. It is not for concurrent use.
type Name struct {
	name, database string
	id             uint32
	asked          time.Time
}

// User touches nothing on the machine.
func User(name string) *Name { return &Name{name: name, database: "passwd"} }

// Group touches nothing on the machine.
func Group(name string) *Name { return &Name{name: name, database: "group"} }

func (n *Name) String() string { return n.name }

// ID returns the number. An error may be published.
func (n *Name) ID(ctx context.Context) (uint32, error) {
	if id, err := strconv.ParseUint(n.inFiles(), 10, 32); err == nil {
		return uint32(id), nil
	}
	if time.Since(n.asked) < remembered {
		return n.id, nil
	}
	fields, err := script.Getent(ctx, n.database, n.name)
	if err != nil {
		return 0, err
	}
	id, _ := strconv.ParseUint(fields[2], 10, 32) // Getent has checked it
	n.id, n.asked = uint32(id), time.Now()
	return n.id, nil
}

// inFiles returns the number if the name is one, or the local files have it.
func (n *Name) inFiles() string {
	if n.database == "group" {
		if g, err := user.LookupGroup(n.name); err == nil {
			return g.Gid
		}
	} else if u, err := user.Lookup(n.name); err == nil {
		return u.Uid
	}
	return n.name
}
