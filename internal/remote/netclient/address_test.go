package netclient

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
)

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"db1":                  "tcp db1:99 db1 false ",
		"db1:7":                "tcp db1:7 db1 false ",
		"Bücher.test":          "tcp xn--bcher-kva.test:99 xn--bcher-kva.test false ",
		":7":                   "tcp 127.0.0.1:7 127.0.0.1 false ",
		"::1":                  "tcp [::1]:99 ::1 false ",
		"[::1]":                "tcp [::1]:99 ::1 false ",
		"[::1]:7":              "tcp [::1]:7 ::1 false ",
		"[fe80::1%eth0]:7":     "tcp [fe80::1%eth0]:7 fe80::1 false ",
		"/run/a.sock":          "unix /run/a.sock localhost false ",
		"unix:/run/a.sock":     "unix /run/a.sock localhost false ",
		"unix:///run/a.sock":   "unix /run/a.sock localhost false ",
		"unix:@a":              "unix @a localhost false ",
		"http://mq/":           "tcp mq:99 mq false ",
		"HTTPS://mq:7/rabbit/": "tcp mq:7 mq true /rabbit",
	} {
		var s Server
		err := s.setAddress(address, Options{Port: "99", URL: true})
		if got := fmt.Sprint(s.Network, " ", s.Address, " ", s.Host, " ", s.Secure, " ", s.Prefix); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", address, got, err, want)
		}
	}
	for _, address := range []string{"", " ", ":", "0", "a:0", "a:65536", "a:b", "a b:7", "a,b", "a:1,b:2", "unix:a", "u:hunter2@a:7", "http://a", "a:7/b"} {
		if _, err := ParseAddress(address, "99"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", address, err)
		}
	}
}

func TestLocalhostNeedsNoHostsFile(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	_, port, _ := net.SplitHostPort(l.Addr().String())
	for _, name := range []string{"localhost", "LocalHost.", "unlisted.localhost", "unlisted.localhost.localdomain"} {
		conn, err := DialContext(t.Context(), "tcp", name+":"+port)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		conn.Close()
	}
}

func TestSocketConnectedToItselfIsRefused(t *testing.T) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	conn := &directConn{ctx: t.Context(), fd: fd}
	defer conn.Close()
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		t.Fatal(err)
	}
	self, _ := syscall.Getsockname(fd)
	if err := conn.connect(self); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
}
