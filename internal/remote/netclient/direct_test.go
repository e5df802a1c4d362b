package netclient

import (
	"io"
	"net"
	"syscall"
	"testing"
)

// BenchmarkPortCheck shows what the direct dial gains over the net package's.
func BenchmarkPortCheck(b *testing.B) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		b.Fatal(err)
	}
	defer l.Close()
	raw, _ := l.SyscallConn()
	to, _ := ParseAddress(l.Addr().String(), "")
	a := Access{Server: Server{Endpoint: to}}
	for name, dial := range map[string]func(*testing.B) (io.Closer, error){
		"direct": func(b *testing.B) (io.Closer, error) { return a.Stream(b.Context()) },
		"net":    func(b *testing.B) (io.Closer, error) { return a.Dial(b.Context()) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				conn, err := dial(b)
				if err != nil {
					b.Fatal(err)
				}
				conn.Close()
				_ = raw.Control(func(listener uintptr) {
					if fd, _, err := syscall.Accept(int(listener)); err == nil {
						syscall.Close(fd)
					}
				})
			}
		})
	}
}
