package sockets

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func reachable(endpoint string) []Listener {
	return must(Parse(endpoint)).Among(must(Listeners(TCP, UDP, Unix)))
}

func TestListenersAndTheirOwners(t *testing.T) {
	tcp, udp := must(net.Listen("tcp", "127.0.0.1:0")), must(net.ListenPacket("udp", "127.0.0.1:0"))
	unix := must(net.Listen("unix", filepath.Join(t.TempDir(), "a b")))
	defer tcp.Close()
	defer udp.Close()
	defer unix.Close()
	for _, endpoint := range []string{tcp.Addr().String(), "udp:" + udp.LocalAddr().String(), "unix:" + unix.Addr().String()} {
		found := must(WithOwners(t.Context(), reachable(endpoint)))
		if len(found) != 1 || found[0].String() != endpoint || len(found[0].Owners) != 1 || found[0].Owners[0].PID != os.Getpid() {
			t.Errorf("%s: got %+v", endpoint, found)
		}
	}
}

func TestEstablished(t *testing.T) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	port := netip.MustParseAddrPort(l.Addr().String()).Port()
	for want := range 3 {
		if n := must(Established(port)); n != want {
			t.Errorf("got %d, want %d", n, want)
		}
		defer must(net.Dial("tcp", l.Addr().String())).Close()
		defer must(l.Accept()).Close()
	}
}

func TestWhichListenersAClientReaches(t *testing.T) {
	for _, c := range []struct {
		network, bound string
		reached        map[string]bool
	}{
		{"tcp4", "127.0.0.1", map[string]bool{"": true, "localhost": true, "127.0.0.2": false, "0.0.0.0": false, "[::1]": false}},
		{"tcp4", "0.0.0.0", map[string]bool{"*": true, "127.0.0.2": true, "0.0.0.0": true, "[::]": false}},
		{"tcp", "[::]", map[string]bool{"127.0.0.1": true, "0.0.0.0": true, "[::1]": true}},
		{"tcp6", "[::]", map[string]bool{"127.0.0.1": false, "0.0.0.0": false, "[::1]": true}},
	} {
		l, err := net.Listen(c.network, c.bound+":0")
		if err != nil || c.bound == "[::]" && l.Addr().(*net.TCPAddr).IP.To4() != nil {
			t.Logf("no %s on %s here: %v", c.network, c.bound, err)
			continue
		}
		for host, want := range c.reached {
			if found := reachable(fmt.Sprint(host, ":", l.Addr().(*net.TCPAddr).Port)); (len(found) > 0) != want {
				t.Errorf("%s on %s, asked for %q: got %v", c.network, c.bound, host, found)
			}
		}
		l.Close()
	}
}

func TestParse(t *testing.T) {
	for in, want := range map[string]string{
		"80": "80", ":80": "80", "TCP:80": "80", "udp:53": "udp:53", "udp:[::1]:53": "udp:[::1]:53", "/var/run//a": "unix:/run/a",
		"0": "", "65536": "", "http": "", "shop:80": "", "unix:a": "", "::1": "", "": "",
	} {
		if e, err := Parse(in); (err != nil) != (want == "") || err == nil && e.String() != want {
			t.Errorf("%q gave %v, %v", in, e, err)
		}
	}
}

func TestTheKernelAndItsTablesAgree(t *testing.T) {
	tcp, udp := must(net.Listen("tcp", "127.0.0.1:0")), must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer tcp.Close()
	defer udp.Close()
	for _, c := range []struct {
		address net.Addr
		state   byte
	}{{tcp.Addr(), listening}, {udp.LocalAddr(), unconnected}} {
		network := c.address.Network()
		asked, err := askKernel(network, c.state)
		if err != nil {
			t.Logf("no sock_diag for %s here: %v", network, err)
			continue
		}
		at := must(Parse(network + ":" + c.address.String()))
		if got, want := at.Among(asked), at.Among(must(readTables(network, c.state))); len(got) != 1 || !slices.Equal(got, want) {
			t.Errorf("sock_diag has %+v, and /proc %+v", got, want)
		}
	}
}

func BenchmarkListeners(b *testing.B) {
	defer must(net.Listen("tcp", "127.0.0.1:0")).Close()
	for name, list := range map[string]func(string, byte) ([]Listener, error){"sock_diag": askKernel, "proc": readTables} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(list(TCP, listening))
			}
		})
	}
}
