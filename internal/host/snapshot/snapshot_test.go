package snapshot

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/readyd/readyd/internal/host/mounts"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/sockets"
)

func TestMounts(t *testing.T) {
	before := lastingMounts(mounts.Table{
		{Point: "/"}, {Point: "/data"}, {Point: "/srv/a/b"}, {Point: "/var/lib/docker"}, {Point: "/net/files"}, {Point: "/boot"},
		{Point: "/run/user/1000"}, {Point: "/snap/core/17"}, {Point: "/var/lib/docker/overlay2/1f/merged"},
	})
	after := mounts.Table{{Point: "/"}, {Point: "/net", Type: "autofs"}, {Point: "/boot", ReadOnly: true}}
	want := []string{"the mount /data", "the mount /var/lib/docker", "the mount /boot (now read-only)"}
	if got := missingFrom(after, before, Ignore{"/srv"}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestIgnoredListeners(t *testing.T) {
	l := listener{"[::1]:6379", "redis-server", "redis.service"}
	at, _ := sockets.Parse(l.Address)
	for item, want := range map[string]bool{
		"6379": true, ":6379": true, "tcp:6379": true, "[::1]:6379": true, "63*": true, "redis": true, "redis.service": true, "redis-*": true,
		"637": false, "udp:6379": false, "127.0.0.1:6379": false, "/": false,
	} {
		if (Ignore{item}).listener(l, at) != want {
			t.Errorf("%s: want %t", item, want)
		}
	}
}

func TestAPortThatTheKernelPickedMayChange(t *testing.T) {
	old := []listener{{"0.0.0.0:40001", "rpc.statd", ""}, {"0.0.0.0:40002", "", ""}, {"0.0.0.0:50051", "shop", ""}}
	statd := sockets.Owned{Owners: []sockets.Owner{{Stat: procfs.Stat{Name: "rpc.statd"}}}}
	if got := fmt.Sprint(withoutSuccessor(old, []sockets.Owned{statd, statd, {}})); got != "[{0.0.0.0:50051 shop }]" {
		t.Errorf("got %s", got)
	}
}

func TestStoredSampleOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("../../../testdata/stored/snapshot-1.json")
	if err != nil {
		t.Fatal(err)
	}
	if s, err := Decode(string(stored)); err != nil || s.Encode()+"\n" != string(stored) {
		t.Errorf("got %+v, %v", s, err)
	}
	if _, err := Decode(`{"version":2}`); err == nil {
		t.Error("a later format was taken for an empty snapshot")
	}
}
