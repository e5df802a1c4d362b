package report

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/etcd"
)

// etcdKeys keeps each role's statement at PREFIX/ROLE/NODE_ID.
//
// Leases are never kept alive, but replaced: a key then goes with its statement,
// whatever becomes of the agent, the role or the other keys.
type etcdKeys struct {
	client *etcd.Client
	prefix string
	keys   map[string]string // by role

	lease      int64
	leaseUntil time.Time // for new keys; it lasts well past that
	revision   int64     // the last that etcd told of
}

func newEtcd(t *config.Table, r *Report) {
	t.Require("endpoints")
	tls := t.TLS("tls")
	user, password := readLogin(t)
	endpoints, err := etcd.ParseEndpoints(t.Strings("endpoints"), tls != nil)
	if err != nil {
		t.Errorf("endpoints", "%v", err)
	}
	options := etcd.Options{Endpoints: endpoints, TLS: tls.Client, User: user, Password: password.Value}
	var hosts []string
	for _, u := range endpoints {
		hosts = append(hosts, u.Host+u.Path)
	}
	slices.Sort(hosts)
	e := &etcdKeys{client: etcd.New(options), keys: map[string]string{}, prefix: t.String("prefix", etcd.DefaultPrefix)}
	r.Sender, r.Destination = e, etcd.Folder(e.prefix, strings.Join(hosts, ","))
}

func (e *etcdKeys) Send(ctx context.Context, messages []Message) error {
	m := messages[0]
	key := etcd.Folder(e.prefix, m.Statement.Role) + m.Statement.Node.ID
	// A node that is given a new key must not be counted under the old one too.
	if old := e.keys[m.Statement.Role]; old != "" && old != key {
		if err := e.client.Delete(ctx, old); err != nil {
			return err
		}
	}
	e.keys[m.Statement.Role] = key
	err := e.put(ctx, key, m)
	if refusal, ok := errors.AsType[*etcd.Error](err); ok && refusal.Code == etcd.CodeExhausted {
		_ = e.client.Delete(ctx, key) // what is there may be a stale "ready"; the try has failed either way
	}
	return err
}

func (e *etcdKeys) put(ctx context.Context, key string, m Message) error {
	for range 3 {
		if now := time.Now(); !now.Before(e.leaseUntil) {
			ttl := m.Statement.ExpiresAt.Sub(m.Statement.IssuedAt)
			lease, revision, err := e.client.Grant(ctx, ttl)
			if err != nil {
				return err
			}
			e.lease, e.revision, e.leaseUntil = lease, revision, now.Add(ttl/6)
		}
		stored, revision, err := e.client.Put(ctx, key, m.Document, e.lease, e.revision)
		if refusal, ok := errors.AsType[*etcd.Error](err); ok && refusal.Code == etcd.CodeNotFound {
			e.leaseUntil = time.Time{}
			continue
		}
		if err != nil {
			return err
		}
		e.revision = revision
		if stored {
			return nil
		}
	}
	return errors.New("something else keeps writing this node's key or revoking its lease; is the node a clone?")
}

func (e *etcdKeys) Close() { e.client.Close() }

func etcdHelp() config.Help {
	return config.Help{
		About:   "One key for each node and role, for `readyd wait --etcd` and the board.",
		Example: `endpoints = ["https://etcd1:2379", "https://etcd2:2379"]`,
		Keys: map[string]string{
			"endpoints": "The members, as URLs or `HOST[:PORT]`; readyd starts at a random one, and moves on when it fails.",
			"prefix":    "Keys are `PREFIX/ROLE/NODE_ID`.",
			"user":      "The name to log in with.",
			"password":  "The password to log in with.",
			"tls":       "`true`, or a table that says whom to trust.",
		},
	}
}
