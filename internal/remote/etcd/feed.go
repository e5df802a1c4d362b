package etcd

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/remote/netclient"
)

const (
	pageSize = 500
	// healthInterval is how often a watched member must show that it is alive and has quorum.
	healthInterval = 2 * time.Second
)

// Feed reads and watches the reports of some roles. One range spans them all,
// so that one revision does.
type Feed struct {
	client     *Client
	prefix     string
	roles      []string
	first, end []byte
	revision   int64 // of the latest Read
}

// NewFeed returns a feed of the roles, or of all under the prefix if none is named.
func NewFeed(c *Client, prefix string, roles []string) *Feed {
	var folders []string
	for _, role := range roles {
		folders = append(folders, Folder(prefix, role))
	}
	if len(roles) == 0 {
		folders = []string{rootFolder(prefix)}
	}
	end := []byte(slices.Max(folders))
	end[len(end)-1]++
	return &Feed{client: c, prefix: prefix, roles: roles, first: []byte(slices.Min(folders)), end: end}
}

type keyValue struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

// Read calls found for each report, as they all stood at one moment after the call.
func (f *Feed) Read(ctx context.Context, found func(role, key string, document []byte)) error {
	var revision int64 // 0 asks for the latest
	for from := f.first; ; {
		var page struct {
			envelope
			Entries []keyValue `json:"kvs"`
			More    bool       `json:"more"`
		}
		request := map[string]any{"key": from, "range_end": f.end, "limit": pageSize, "revision": revision}
		if err := f.client.call(ctx, "kv/range", request, &page); err != nil {
			return fmt.Errorf("etcd: %w", err)
		}
		if revision == 0 {
			revision = page.revision()
		}
		for _, entry := range page.Entries {
			f.pass(entry, found)
		}
		if !page.More || len(page.Entries) == 0 {
			f.revision = revision
			return nil
		}
		from = append(page.Entries[len(page.Entries)-1].Key, 0)
	}
}

// pass escapes the key, which whoever writes to etcd may fill with anything.
func (f *Feed) pass(entry keyValue, to func(role, key string, document []byte)) {
	role, key, ok := strings.Cut(strings.TrimPrefix(string(entry.Key), rootFolder(f.prefix)), "/")
	if ok && (slices.Contains(f.roles, role) || len(f.roles) == 0 && names.Check(role) == nil) {
		to(role, url.PathEscape(key), entry.Value)
	}
}

// Watch calls changed for each change since the latest Read, with no document
// for a deleted key, until ctx ends or the watch is lost.
func (f *Feed) Watch(ctx context.Context, changed func(role, key string, document []byte)) error {
	member, u := f.client.current()
	var checking sync.WaitGroup
	defer checking.Wait()
	watching, stop := context.WithCancelCause(ctx)
	checking.Go(func() { stop(f.checkHealth(watching, u)) })
	stop(f.stream(watching, u, changed))
	if ctx.Err() == nil {
		f.client.leave(member)
	}
	return context.Cause(watching)
}

// checkHealth returns when the member fails. One that is frozen or unreachable
// leaves a watch open and silent, which looks like no news.
func (f *Feed) checkHealth(ctx context.Context, u *url.URL) error {
	for {
		if !sleep.For(ctx, healthInterval) {
			return ctx.Err()
		}
		attempt, cancel := context.WithTimeout(ctx, requestTimeout/2)
		err := f.client.callMember(attempt, u, "kv/range", map[string]any{"key": f.first, "count_only": true}, &envelope{})
		cancel()
		if err != nil {
			return err
		}
	}
}

func (f *Feed) stream(ctx context.Context, u *url.URL, changed func(role, key string, document []byte)) error {
	token, _, err := f.client.login(ctx, u)
	if err != nil {
		return err
	}
	request, err := json.Marshal(map[string]any{"create_request": map[string]any{"key": f.first, "range_end": f.end, "start_revision": f.revision + 1}})
	if err != nil {
		return err
	}
	resp, err := f.client.http.Open(ctx, http.MethodPost, u.JoinPath("v3", "watch"), headers(token), request)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, maxReply)
	for lines.Scan() {
		entries, ok := decodeChanges(lines.Bytes())
		if !ok {
			return fmt.Errorf("%s: etcd ended the watch", u.Host)
		}
		for _, entry := range entries {
			f.pass(entry, changed)
		}
	}
	if err = lines.Err(); err == nil {
		err = io.EOF
	}
	return netclient.Failure(ctx, u.Host, err)
}

// decodeChanges reads one message of a watch. Whatever is not plainly a list of
// changes ends the watch, since a change may have been missed.
func decodeChanges(line []byte) (entries []keyValue, ok bool) {
	var message struct {
		Result *struct {
			Canceled  bool  `json:"canceled"`
			Compacted int64 `json:"compact_revision,string"`
			Events    []struct {
				Type  string   `json:"type"`
				Entry keyValue `json:"kv"`
			} `json:"events"`
		} `json:"result"`
	}
	if json.Unmarshal(line, &message) != nil || message.Result == nil || message.Result.Canceled || message.Result.Compacted != 0 {
		return nil, false
	}
	for _, event := range message.Result.Events {
		if len(event.Entry.Key) == 0 {
			return nil, false
		}
		if event.Type != "" && event.Type != "PUT" {
			event.Entry.Value = nil
		}
		entries = append(entries, event.Entry)
	}
	return entries, true
}
