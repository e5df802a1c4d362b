package probe

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

func TestEachPatternOfAListCounts(t *testing.T) {
	file := "type = 'file'\n" + keyIs("path", saveFile(t, t.TempDir()+"/conf", "port = 80\nworkers = 4\n"))
	seesIt.with(t, "", file, "expect = ['^workers', '^port = 80$']", "forbid = ['^debug', 'trace']")
	seesItIsNot.with(t, "does not match 'user'", file, "expect = ['port', 'user']")
	seesItIsNot.with(t, "forbidden", file, "forbid = ['^debug', '^workers']")
}

func TestDiskCountsBlocksAsDfDoes(t *testing.T) {
	virtiofs := unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 256000, Bfree: 25600, Bavail: 25600}
	p := newSubject(t, "type = 'disk'", "path = '/'", "min_free = '1GiB'").checker.(*diskProbe)
	if r := p.judgeRoom(usageOf(&virtiofs)); !strings.Contains(r.Cause, "has 100 MiB free") {
		t.Errorf("got %+v", r)
	}
}

// pieces gives one string for each read.
type pieces []string

func (p *pieces) Read(into []byte) (int, error) {
	if len(*p) == 0 {
		return 0, io.EOF
	}
	n := copy(into, (*p)[0])
	*p = (*p)[1:]
	return n, nil
}

func TestTCPTakesNoPauseForTheEnd(t *testing.T) {
	for _, expect := range []string{"${deployment}", "^VERSION 1.4$"} {
		s := newSubject(t, tcpType, "address = '127.0.0.1:1'", keyIs("expect", expect))
		succeeds(t, s.resolve(Input{Deployment: "1.4"}))
		for want, reply := range map[readiness.Result]pieces{readiness.Fail: {"VERSION 1.4", ".2\r\n"}, readiness.Pass: {"VERSION 1.4", "\r\n"}} {
			if r := s.checker.(*tcpProbe).awaitMatch(t.Context(), &reply, func() {}); r.Outcome != want {
				t.Errorf("%s gave %+v, want %s", expect, r, want)
			}
		}
	}
	staysOpen := talkOn(t, listenLocally(t), func(conn net.Conn) {
		_, _ = io.WriteString(conn, "imok")
		_, _ = io.Copy(io.Discard, conn)
	})
	newSubject(t, tcpType, keyIs("address", staysOpen), "expect = '^imok$'").passes(t)
}

func TestTCPSeesThatItsCertificateIsTurnedDown(t *testing.T) {
	ca := standin.NewCA(t, "ca")
	cert := ca.Issue(t, "shop.test")
	pair, err := tls.LoadX509KeyPair(cert.File, cert.KeyFile)
	succeeds(t, err)
	settings := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
	address := keyIs("address", talkOn(t, tls.NewListener(listenLocally(t), settings), func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }))
	trust := fmt.Sprintf("tls = { ca = %q, server_name = 'shop.test'", ca.File)
	newSubject(t, tcpType, address, trust+" }").comesTo(t, readiness.Fail, "TLS")
	newSubject(t, tcpType, address, fmt.Sprintf("%s, cert = %q, key = %q }", trust, cert.File, cert.KeyFile)).passes(t)
}

func TestEveryKeyTakesAnAddressThatAnotherDoes(t *testing.T) {
	const answer = "HTTP/1.1 204 OK\r\n\r\n"
	_, port, _ := net.SplitHostPort(talkOn(t, listenOn(t, "tcp", "127.0.0.1:0"), answerWith(answer)))
	for _, form := range []string{"", ":", "*:", "tcp:", "tcp:127.0.0.1:", "tcp://localhost:"} {
		newSubject(t, tcpType, keyIs("address", form+port)).passes(t)
		if got := newSubject(t, "type = 'redis'", keyIs("address", form+port)).Address; !strings.HasSuffix(got, ":"+port) {
			t.Errorf("redis takes %s for %s", form+port, got)
		}
	}
	for _, name := range []string{t.TempDir() + "/s", "@readyd-test-" + port} {
		listener, err := net.Listen("unix", name)
		succeeds(t, err)
		talkOn(t, listener, answerWith(answer))
		for _, written := range []string{name, "unix:" + name} {
			newSubject(t, tcpType, keyIs("address", written)).passes(t)
			newSubject(t, httpType, "url = 'http://localhost/'", keyIs("socket", written)).passes(t)
		}
	}
	if p := newSubject(t, "type = 'dns'", "name = 'bücher.test'", "server = 'udp:5353'").checker.(*dnsProbe); p.name != "xn--bcher-kva.test" || p.server != "127.0.0.1:5353" {
		t.Errorf("got %+v", p)
	}
}
