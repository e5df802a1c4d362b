package etcd

import (
	"strings"
	"testing"
)

// What a real etcd does with these requests is tested in e2e/reports.

func TestParseEndpoint(t *testing.T) {
	for _, c := range []struct {
		written string
		secure  bool
		want    string // "" for an error
	}{
		{"etcd1", false, "http://etcd1:2379"},
		{" etcd1:4001 ", true, "https://etcd1:4001"},
		{"[::1]", false, "http://[::1]:2379"},
		{"https://proxy/etcd", false, "https://proxy/etcd"},
		{"", false, ""},
		{"etcd1:99999", false, ""},
		{"unix:///run/etcd", false, ""},
		{"http://etcd1:2379", true, ""},
		{"http://root:hunter2@etcd1:2379", false, ""},
	} {
		u, err := parseEndpoint(c.written, c.secure)
		if (err != nil) != (c.want == "") || err == nil && u.String() != c.want || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, %v; want %q", c.written, u, err, c.want)
		}
	}
}

func TestOnlyEtcdsOwnAnswerIsASuccess(t *testing.T) {
	for body, success := range map[string]bool{`{"header":{"revision":"7"}}`: true, `{}`: false, `OK`: false, ``: false, `{"header":{"revision":"x"}}`: false} {
		if err := decode("etcd1", 200, []byte(body), &envelope{}); (err == nil) != success {
			t.Errorf("%q gives %v", body, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(200, []byte(`{"header":{"revision":"7"}}`))
	f.Add(400, []byte(`{"error":"SECRET","message":"SECRET user name is empty","code":3}`))
	f.Add(500, []byte(`{"message":"SECRET","code":77}`))
	f.Add(502, []byte(`<html>SECRET`))
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		err := decode("etcd1", status, body, &envelope{})
		if err == nil && status != 200 || err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%d %q gives %v", status, body, err)
		}
	})
}

func TestAWatchEndsOnAnythingButChanges(t *testing.T) {
	for _, line := range []string{
		`{"result":{"canceled":true}}`, `{"result":{"compact_revision":"5"}}`, `{"error":{"grpc_code":14}}`, `{"result":{"events":[{}]}}`, `{"result":{"eve`,
	} {
		if _, ok := decodeChanges([]byte(line)); ok {
			t.Errorf("%s was taken for changes", line)
		}
	}
}

func FuzzDecodeChanges(f *testing.F) {
	f.Add([]byte(`{"result":{"events":[{"kv":{"key":"L3AvZGIvYQ==","value":"e30="}},{"type":"DELETE","kv":{"key":"L3AvZGIvG1s="}}]}}`))
	f.Add([]byte(`{"result":{"created":true}}`))
	feed := NewFeed(nil, "/p/", []string{"db"})
	f.Fuzz(func(t *testing.T, line []byte) {
		entries, _ := decodeChanges(line)
		for _, entry := range entries {
			feed.pass(entry, func(role, key string, _ []byte) {
				if role != "db" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' || r == '/' }) {
					t.Errorf("%q came through as %q, %q", entry.Key, role, key)
				}
			})
		}
	})
}
