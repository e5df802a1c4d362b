package snapshot

import (
	"fmt"
	"net/netip"
	"os"
	"testing"

	"github.com/readyd/readyd/internal/host/mounts"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/sockets"
)

func TestMounts(t *testing.T) {
	before := lastingMounts(mounts.Table{
		{Point: "/"}, {Point: "/data"}, {Point: "/srv/a/b"}, {Point: "/var/lib/docker"}, {Point: "/net/files"}, {Point: "/boot"},
		{Point: "/run/user/1000"}, {Point: "/snap/core/17"}, {Point: "/tmp/.mount_shopQx3"}, {Point: "/var/lib/docker/overlay2/1f/merged"},
	})
	after := mounts.Table{{Point: "/"}, {Point: "/net", Type: "autofs"}, {Point: "/boot", ReadOnly: true}}
	want := "[the mount /data the mount /var/lib/docker the mount /boot (now read-only)]"
	if got := missingFrom(after, before, Ignore{"/srv"}); fmt.Sprint(got) != want {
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

func TestAPortThatWasPickedAtRandomMayChange(t *testing.T) {
	held := func(network, address, program string) sockets.Owned {
		return sockets.Owned{
			Listener: sockets.Listener{Network: network, Address: netip.MustParseAddrPort(address)},
			Owners:   []sockets.Owner{{Stat: procfs.Stat{Name: program}}},
		}
	}
	old := []listener{{"0.0.0.0:40001", "rpc.statd", ""}, {"udp:0.0.0.0:712", "rpcbind", ""}, {"0.0.0.0:50051", "shop", ""}}
	moved := []sockets.Owned{
		held("tcp", "0.0.0.0:41000", "rpc.statd"), held("tcp", "0.0.0.0:41001", "rpc.statd"), held("udp", "0.0.0.0:955", "rpcbind"),
		held("tcp", "127.0.0.1:50051", "shop"), held("udp", "0.0.0.0:50052", "shop"),
	}
	if got := fmt.Sprint(withoutSuccessor(old, moved)); got != "[{0.0.0.0:50051 shop }]" {
		t.Errorf("got %s", got)
	}
	if !sockets.MayBeRandom(moved[2].Endpoint()) || sockets.MayBeRandom(held("tcp", "0.0.0.0:993", "").Endpoint()) {
		t.Error("the wrong reserved ports count as random")
	}
}

func TestStoredSamplesOpenWhole(t *testing.T) {
	for format := 1; format <= version; format++ {
		stored, err := os.ReadFile(fmt.Sprintf("../../../testdata/stored/snapshot-%d.json", format))
		if err != nil {
			t.Fatal(err)
		}
		if s, err := Decode(string(stored)); err != nil || s.Encode()+"\n" != string(stored) {
			t.Errorf("got %+v, %v", s, err)
		}
	}
	if _, err := Decode(fmt.Sprintf(`{"version":%d}`, version+1)); err == nil {
		t.Error("a later format was taken for an empty snapshot")
	}
}
