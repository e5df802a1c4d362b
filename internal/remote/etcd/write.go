package etcd

import (
	"context"
	"errors"
	"time"
)

// Grant makes a lease, and returns its id and the cluster's revision.
func (c *Client) Grant(ctx context.Context, ttl time.Duration) (lease, revision int64, err error) {
	var reply struct {
		envelope
		ID int64 `json:"ID,string"`
	}
	seconds := int64((ttl + time.Second - 1) / time.Second)
	if err = c.call(ctx, "lease/grant", map[string]int64{"TTL": seconds}, &reply); err == nil && reply.ID == 0 {
		err = errors.New("etcd granted no lease") // and lease 0 would keep a key for ever
	}
	return reply.ID, reply.revision(), err
}

// Put stores a value under a lease, unless the key was written after the
// revision seen. So a request that was given up on, and arrives late, cannot
// undo its successor. Put returns the cluster's revision either way.
func (c *Client) Put(ctx context.Context, key string, value []byte, lease, seen int64) (stored bool, revision int64, err error) {
	type object = map[string]any
	var reply struct {
		envelope
		Succeeded bool `json:"succeeded"`
	}
	err = c.call(ctx, "kv/txn", object{
		"compare": []object{{"key": []byte(key), "target": "MOD", "result": "LESS", "mod_revision": seen + 1}},
		"success": []object{{"request_put": object{"key": []byte(key), "value": value, "lease": lease}}},
	}, &reply)
	return reply.Succeeded, reply.revision(), err
}

// Delete removes one key. It works even when etcd is out of space.
func (c *Client) Delete(ctx context.Context, key string) error {
	return c.call(ctx, "kv/deleterange", map[string][]byte{"key": []byte(key)}, &envelope{})
}
