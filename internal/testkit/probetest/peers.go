package probetest

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

func (s suite) tryPeers(t *testing.T) {
	const garbage = "\x00\xff\x01" + Secret + "\r\n\r\n"
	for name, peer := range map[string]struct {
		stream   func(net.Conn)
		datagram string
	}{
		"peer that hangs up": {func(net.Conn) {}, ""},
		"garbled peer": {func(conn net.Conn) {
			fmt.Fprint(conn, garbage)
			_, _ = conn.Read(make([]byte, 4096))
		}, garbage},
		"peer that stops halfway": {func(conn net.Conn) {
			fmt.Fprint(conn, s.Greeting)
			_, _ = io.Copy(io.Discard, conn)
		}, ""},
		"endless peer": {func(conn net.Conn) {
			_, err := fmt.Fprint(conn, s.Greeting)
			for chunk := []byte(strings.Repeat(Secret, 4096)); err == nil; {
				_, err = conn.Write(chunk)
			}
		}, strings.Repeat(Secret, 1000)},
	} {
		scene(t, name, func(t *testing.T) {
			timeout := 200 * time.Millisecond
			if name == "peer that stops halfway" {
				timeout /= 5
			}
			s.neverPasses(t.Context(), t, s.At(t, serve(t, peer.stream, peer.datagram)), timeout)
		})
	}
	scene(t, "hung peer", func(t *testing.T) {
		address := Serve(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
		keys := s.At(t, address)
		s.hangs(t, keys)
		if got := s.load(t, keys, time.Minute, false).Address; got != address && !s.ManyServers {
			t.Errorf("Traits.Address is %q, want %q", got, address)
		}
	})
	scene(t, "out of descriptors", func(t *testing.T) { s.starved(t, s.At(t, Closed()), false) })
}

// ownLoopback is an address that no other test process uses.
func ownLoopback() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d", 64+pid>>16, pid>>8&255, pid&255)
}

// Closed returns an address where nothing listens.
func Closed() string { return ownLoopback() + ":1" }

// Serve calls talk for each connection until the test ends, and returns the address.
func Serve(t *testing.T, talk func(net.Conn)) string { return serve(t, talk, "") }

// serve also takes datagrams on the same port, and answers each with datagram, if any.
func serve(t *testing.T, talk func(net.Conn), datagram string) string {
	l, err := net.Listen("tcp", ownLoopback()+":0")
	must(t, err)
	packets, err := net.ListenPacket("udp", l.Addr().String())
	if err != nil { // another program has that port on every address
		defer l.Close()
		return serve(t, talk, datagram)
	}
	var running sync.WaitGroup
	t.Cleanup(func() {
		l.Close()
		packets.Close()
		running.Wait()
	})
	running.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				talk(conn)
			})
		}
	})
	running.Go(func() {
		room := make([]byte, 4096)
		for _, from, err := packets.ReadFrom(room); err == nil; _, from, err = packets.ReadFrom(room) {
			if datagram != "" {
				_, _ = packets.WriteTo([]byte(datagram), from)
			}
		}
	})
	return l.Addr().String()
}
