package probetest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/readyd/readyd/probe"
)

func TestMySQLConforms(t *testing.T) {
	Run(t, probe.Builtin(), "sql", sqlEntry("mysql", "\xff\xff\xff\x00"))
}

func sqlEntry(system, greeting string) Entry {
	at := func(_ *testing.T, address string) string {
		return fmt.Sprintf("system = %q\naddress = %q\nuser = 'u'\npassword = %q", system, address, Secret)
	}
	return Entry{At: at, Greeting: greeting, Absent: Fixed(at(nil, Closed()))}
}

func redisEntry() Entry {
	at := func(_ *testing.T, address string) string {
		return fmt.Sprintf("address = %q\npassword = %q", address, Secret)
	}
	// saying is a stand-in that answers AUTH, INFO and PING.
	saying := func(info, pong string) Keys {
		return func(t *testing.T) string {
			return at(t, Serve(t, func(conn net.Conn) {
				fmt.Fprintf(conn, "+OK\r\n$%d\r\n%s\r\n%s\r\n", len(info), info, pong)
				_, _ = io.Copy(io.Discard, conn)
			}))
		}
	}
	const master, replica = "loading:0\r\nrole:master\r\n", "loading:0\r\nrole:slave\r\n"
	return Entry{At: at, Greeting: "+", Sound: saying(master, "+PONG"), Absent: Fixed(at(nil, Closed())), Unclear: map[string]Keys{
		"loading":         saying("loading:1\r\nrole:master\r\n", "+PONG"),
		"loading aside":   saying(master+"async_loading:1\r\n", "+PONG"),
		"syncing":         saying(replica+"master_link_status:up\r\nmaster_sync_in_progress:1\r\n", "+PONG"),
		"link not stated": saying(replica, "+PONG"),
		"no role":         saying("loading:0\r\nrole:"+Secret, "+PONG"),
		"busy":            saying(master, "-BUSY "+Secret),
	}}
}

func dnsEntry() Entry {
	at := func(_ *testing.T, address string) string {
		return fmt.Sprintf("name = 'shop.test'\nserver = %q", address)
	}
	return Entry{At: at, Unclear: map[string]Keys{
		"dead server":        Fixed(at(nil, Closed())),
		"only in /etc/hosts": Fixed(fmt.Sprintf("name = 'localhost'\nserver = %q", Closed())),
	}}
}

func grpcEntry() Entry {
	at := func(_ *testing.T, address string) string { return fmt.Sprintf("address = %q", address) }
	// saying is a stand-in that sends a body, and a status in the trailers.
	saying := func(body, status string) Keys {
		return func(t *testing.T) string {
			s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/grpc")
				w.Header().Set(http.TrailerPrefix+"Grpc-Status", status)
				w.Header().Set(http.TrailerPrefix+"Grpc-Message", Secret)
				fmt.Fprint(w, body)
			}))
			s.Config.Protocols = new(http.Protocols)
			s.Config.Protocols.SetUnencryptedHTTP2(true)
			s.Start()
			t.Cleanup(s.Close)
			return at(t, s.Listener.Addr().String())
		}
	}
	const serving, notServing = "\x00\x00\x00\x00\x02\x08\x01", "\x00\x00\x00\x00\x02\x08\x02"
	return Entry{At: at, Sound: saying("\x00\x00\x00\x00\x06\x08\x01\x12\x02\x08\x02", "0"), Absent: saying(notServing, "0"), Unclear: map[string]Keys{
		"no status":         saying(serving, ""),
		"an error after it": saying(serving, "13"),
		"a garbled status":  saying(serving, Secret),
		"no message":        saying("", "0"),
		"UNKNOWN":           saying("\x00\x00\x00\x00\x00", "0"),
		"two messages":      saying(serving+notServing, "0"),
		"cut short":         saying(serving[:6], "0"),
		"compressed":        saying("\x01"+serving[1:], "0"),
	}}
}
