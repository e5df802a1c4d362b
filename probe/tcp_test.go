package probe

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/readiness"
)

const tcpType = "type = 'tcp'"

// ownLoopback is an address that no other test process uses, so that a closed port stays closed.
func ownLoopback() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d", 64+pid>>16, pid>>8&255, pid&255)
}

func listenOn(t testing.TB, network, address string) net.Listener {
	l, err := net.Listen(network, address)
	succeeds(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func listenLocally(t testing.TB) net.Listener { return listenOn(t, "tcp", ownLoopback()+":0") }

// talkOn calls talk for each connection, and returns the listener's address.
func talkOn(t testing.TB, l net.Listener, talk func(net.Conn)) string {
	var talks sync.WaitGroup
	talks.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			talks.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				talk(conn)
			})
		}
	})
	t.Cleanup(func() {
		l.Close()
		talks.Wait()
	})
	return l.Addr().String()
}

func untilHangUp(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func pingServer(conn net.Conn) {
	if line, _ := bufio.NewReader(conn).ReadString('\n'); line != "PING\r\n" {
		fmt.Fprint(conn, "-ERR hunter2\r\n")
		return
	}
	fmt.Fprint(conn, "+PO")
	time.Sleep(time.Millisecond) // makes it two reads, most times
	fmt.Fprint(conn, "NG\r\n")
	untilHangUp(conn)
}

func TestTCPDialogue(t *testing.T) {
	_, port, _ := net.SplitHostPort(talkOn(t, listenOn(t, "tcp", "127.0.0.1:0"), pingServer))
	socket := talkOn(t, listenOn(t, "unix", filepath.Join(t.TempDir(), "s")), pingServer)
	for _, address := range []string{"127.0.0.1:" + port, "localhost:" + port, "unix:" + socket} {
		at := keyIs("address", address)
		seesIt.with(t, "", tcpType, at)
		seesIt.with(t, "", tcpType, at, `send = "PING\r\n"`, `expect = '^\+PONG$'`)
		if r := seesItIsNot.with(t, "does not match", tcpType, at, `send = "hunter2\r\n"`, `expect = 'PONG'`); r.Output != "-ERR hunter2\r\n" {
			t.Errorf("output is %q", r.Output)
		}
		seesAMess.with(t, "timed out", tcpType, at, "expect = '.*'", "timeout = '30ms'")
		seesNothing.with(t, "secret file", tcpType, at, "send = { file = 'absent' }")
	}
	seesItIsNot.with(t, "no such file or socket", tcpType, keyIs("address", "unix:"+socket+"2"))
}

func TestTCPMisbehavingServer(t *testing.T) {
	closes := talkOn(t, listenLocally(t), func(net.Conn) {})
	seesAMess.with(t, "closed before", tcpType, keyIs("address", closes), "expect = '.*'")
	floods := talkOn(t, listenLocally(t), func(conn net.Conn) { fmt.Fprint(conn, strings.Repeat("x", maxReply), "ok") })
	seesAMess.with(t, "1 MiB", tcpType, keyIs("address", floods), "expect = 'ok'")
}

func TestTCPSendsMoreThanTheSocketHolds(t *testing.T) {
	const size = 16 << 20
	address := talkOn(t, listenLocally(t), func(conn net.Conn) {
		n, _ := io.CopyN(io.Discard, conn, size)
		fmt.Fprint(conn, n)
	})
	to, err := netclient.ParseAddress(address, "")
	succeeds(t, err)
	conn, err := netclient.Access{Server: netclient.Server{Endpoint: to}}.Stream(t.Context())
	succeeds(t, err)
	defer conn.Close()
	_, err = conn.Write(make([]byte, size))
	if reply, _ := io.ReadAll(conn); err != nil || string(reply) != fmt.Sprint(size) {
		t.Errorf("the server got %s bytes; %v", reply, err)
	}
}

func TestPortCheckEndsInOrder(t *testing.T) {
	ends := make(chan error, 1)
	address := talkOn(t, listenLocally(t), func(conn net.Conn) {
		_, err := conn.Read(make([]byte, 1))
		ends <- err
	})
	newSubject(t, tcpType, keyIs("address", address)).passes(t)
	if err := <-ends; !errors.Is(err, io.EOF) {
		t.Errorf("the server saw %v, which it would log", err)
	}
}

func TestDeadListenerWithALiveConnection(t *testing.T) {
	l := listenLocally(t)
	address := talkOn(t, l, func(conn net.Conn) {
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if lines.Text() == "" {
				fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 0\r\n\r\n")
			}
		}
	})
	port, web := newSubject(t, tcpType, keyIs("address", address)), newSubject(t, httpType, keyIs("url", "http://"+address))
	port.passes(t)
	web.passes(t)
	l.Close()
	port.comesTo(t, readiness.Fail, address+": connection refused") // a forking test may hold it a moment longer
	web.gives(t, readiness.Fail, "connection refused")
	seesItIsNot.with(t, "connection refused", tcpType, keyIs("address", address))
}

// selfSigned returns a certificate for shop.test, and a file that holds it and its key.
func selfSigned(t *testing.T, from, until time.Duration) (tls.Certificate, string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	succeeds(t, err)
	template := &x509.Certificate{DNSNames: []string{"shop.test", "hunter2.test"}, NotBefore: time.Now().Add(from), NotAfter: time.Now().Add(until)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	succeeds(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	succeeds(t, err)
	both := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, saveFile(t, filepath.Join(t.TempDir(), "shop.pem"), both)
}

func TestCertificateCauses(t *testing.T) {
	serve := func(from, until time.Duration, clients tls.ClientAuthType) (address, file string) {
		certificate, file := selfSigned(t, from, until)
		l := tls.NewListener(listenLocally(t), &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: clients})
		return talkOn(t, l, answerWith("HTTP/1.1 204 OK\r\n\r\n")), file
	}
	both := func(s sight, cause, address, settings string) {
		t.Helper()
		s.with(t, cause, tcpType, keyIs("address", address), "tls = "+settings)
		s.with(t, cause, httpType, keyIs("url", "https://"+address), "tls = "+settings)
	}
	trusting := func(file string) string { return "{ server_name = 'shop.test', ca = '" + file + "' }" }

	good, ca := serve(-time.Hour, time.Hour, tls.NoClientCert)
	both(seesIt, "", good, trusting(ca))
	both(seesIt, "", good, "{ insecure = true }")
	both(seesAMess, "names another host", good, "{ server_name = 'bank.test', ca = '"+ca+"' }")
	both(seesNothing, "cannot read the TLS file", good, trusting("absent"))
	expired, expiredCA := serve(-2*time.Hour, -time.Hour, tls.NoClientCert)
	both(seesAMess, "the certificate expired on", expired, trusting(expiredCA))
	both(seesAMess, "unknown authority", good, trusting(expiredCA))
	early, earlyCA := serve(time.Hour, 2*time.Hour, tls.NoClientCert)
	both(seesAMess, "not valid until", early, trusting(earlyCA))
	plain := talkOn(t, listenLocally(t), func(conn net.Conn) { fmt.Fprint(conn, "220 hunter2\r\n"); untilHangUp(conn) })
	both(seesAMess, "does not speak TLS", plain, "true")

	strict, file := serve(-time.Hour, time.Hour, tls.RequireAnyClientCert)
	both(seesIt, "", strict, fmt.Sprintf("{ insecure = true, cert = '%s', key = '%[1]s' }", file))
	seesAMess.with(t, "", httpType, keyIs("url", "https://"+strict), "tls = { insecure = true }")
}

func BenchmarkTCP(b *testing.B) {
	l := listenLocally(b).(*net.TCPListener)
	raw, err := l.SyscallConn()
	succeeds(b, err)
	s := newSubject(b, tcpType, keyIs("address", l.Addr().String()))
	drop := func(listener uintptr) {
		if fd, _, errno := syscall.Syscall6(syscall.SYS_ACCEPT4, listener, 0, 0, 0, 0, 0); errno == 0 {
			syscall.Close(int(fd))
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		if r := s.Run(context.Background(), s.in); r.Outcome != readiness.Pass {
			b.Fatal(r.Cause)
		}
		_ = raw.Control(drop)
	}
}
