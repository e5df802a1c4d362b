package probe

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/readyd/readyd/readiness"
)

const httpType = "type = 'http'"

// answerWith sends the same bytes after each request, and hangs up.
func answerWith(response string) func(net.Conn) {
	return func(conn net.Conn) {
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			fmt.Fprint(conn, response)
		}
	}
}

func serveHTTPOn(t testing.TB, l net.Listener, handle http.HandlerFunc) string {
	server := &http.Server{Handler: handle}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(l) })
	t.Cleanup(func() {
		server.Close()
		serving.Wait()
	})
	return "http://" + l.Addr().String()
}

func echoRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	user, password, _ := r.BasicAuth()
	fmt.Fprintf(w, "%s %s%s login=%s:%s key=%s body=%s", r.Method, r.Host, r.RequestURI, user, password, r.Header.Get("X-Key"), body)
}

func expectText(s string) string { return keyIs("expect", `^\Q`+s+`\E$`) }

func TestHTTPResponses(t *testing.T) {
	const ok, chunked = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	for _, c := range []struct {
		sight
		cause, keys, response string
	}{
		{seesIt, "", "expect = '^ok$'", ok + "Content-Length: 2\r\n\r\nok"},
		{seesIt, "", "expect = '^ok$'", chunked + "1\r\no\r\n1\r\nk\r\n0\r\n\r\n"},
		{seesIt, "", "expect = '^ok$'", "HTTP/1.0 200 OK\r\n\r\nok"},
		{seesIt, "", "", "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 Fine\r\n\r\n"},
		{seesIt, "", "method = 'HEAD'", ok + "Content-Length: 5000000\r\n\r\n"},
		{seesIt, "", "", ok + "\r\n" + strings.Repeat("x", maxReply)},
		{seesIt, "", "status = [200, '400-404']", "HTTP/1.1 401 No\r\n\r\n"},
		{seesIt, "", "status = '3XX'", "HTTP/1.1 302 There\r\nLocation: /a\r\n\r\n"},
		{seesItIsNot, "status 503, not 2xx", "expect = 'hunter'", "HTTP/1.1 503 hunter2\r\n\r\nhunter2"},
		{seesItIsNot, "status 204, not 200 or 201", "status = [200, 201]", "HTTP/1.1 204 OK\r\n\r\n"},
		{seesItIsNot, "follow_redirects is off", "", "HTTP/1.1 302 There\r\nLocation: /hunter2\r\n\r\n"},
		{seesItIsNot, "the body does not match 'ok'", "expect = 'ok'", ok + "X: ok\r\n\r\nhunter2"},
		{seesItIsNot, `version in the body is not "1.4+2"`, "json = { version = '${deployment}' }", ok + "\r\n" + `{"version":"hunter2"}`},
		{seesAMess, "status 401", "", "HTTP/1.1 401 No\r\n\r\n"},
		{seesAMess, "not valid JSON", "json = { a = 1 }", ok + "\r\n" + `{"a":1,"hunter2`},
		{seesAMess, "closed before a full answer", "", ""},
		{seesAMess, "closed before a full answer", "", ok},
		{seesAMess, "closed before a full answer", "", ok + "Content-Length: 3\r\n\r\nok"},
		{seesAMess, "closed before a full answer", "expect = 'ok'", chunked + "2\r\nok\r\n"},
		{seesAMess, "could not be understood", "", "SSH-2.0-hunter2\r\n"},
		{seesAMess, "could not be understood", "", ok + "Content-Length: 2\r\nContent-Length: hunter2\r\n\r\nok"},
		{seesAMess, "1 MiB", "expect = 'x'", ok + "\r\n" + strings.Repeat("x", maxReply+1)},
		{seesAMess, "64 KiB", "", ok + strings.Repeat("X: y\r\n", 20000) + "\r\n"},
		{seesAMess, "64 KiB", "", strings.Repeat("HTTP/1.1 100 Go on\r\n\r\n", 5000)},
		{seesAMess, "more than 10 times", "follow_redirects = true", "HTTP/1.1 302 There\r\nLocation: /hunter2\r\n\r\n"},
		{seesAMess, "not an http or https URL", "follow_redirects = true", "HTTP/1.1 302 There\r\nLocation: file:///hunter2\r\n\r\n"},
	} {
		address := talkOn(t, listenLocally(t), answerWith(c.response))
		c.with(t, c.cause, httpType, keyIs("url", "http://"+address+"/?token=hunter2"), c.keys)
	}
}

func TestHTTPStall(t *testing.T) {
	address := talkOn(t, listenLocally(t), func(conn net.Conn) {
		answerWith("HTTP/1.1 200 OK\r\n\r\nok")(conn)
		untilHangUp(conn)
	})
	seesAMess.with(t, "timed out", httpType, keyIs("url", "http://"+address), "expect = 'ok'", "timeout = '50ms'")
}

func TestHTTPRequest(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://127.0.0.1:1")
	url := serveHTTPOn(t, listenLocally(t), echoRequest)
	newSubject(t, httpType, keyIs("url", url+"/a b/${deployment}?v=${deployment}&c=d e#f"), "send = 'hi'", "user = 'u'", "password = 'p'",
		"headers = { host = 'shop.test', x-key = 'k${deployment}' }", expectText("POST shop.test/a%20b/1.4+2?v=1.4%2B2&c=d%20e login=u:p key=k1.4+2 body=hi")).passes(t)

	socket := filepath.Join(t.TempDir(), "s")
	serveHTTPOn(t, listenOn(t, "unix", socket), echoRequest)
	newSubject(t, httpType, "url = 'http://shop.test'", keyIs("socket", socket), "method = 'put'", expectText("PUT shop.test/ login=: key= body=")).passes(t)
}

func TestHTTPReadsSecretsAtEachRun(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	s := newSubject(t, httpType, keyIs("url", serveHTTPOn(t, listenLocally(t), echoRequest)), "headers = { X-Key = { file = '"+file+"' } }", "expect = 'key=new'")
	s.gives(t, readiness.Unknown, "cannot read the secret file")
	saveFile(t, file, "new\n")
	s.passes(t)
	saveFile(t, file, "hunter2\n")
	s.gives(t, readiness.Fail, "does not match")
	saveFile(t, file, "new\nX-More: hunter2\n")
	s.gives(t, readiness.Unknown, "not a single line")
}

func TestHTTPRedirects(t *testing.T) {
	other := serveHTTPOn(t, listenLocally(t), echoRequest)
	url := serveHTTPOn(t, listenLocally(t), func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/see":
			http.Redirect(w, r, "/end", http.StatusSeeOther)
		case "/named":
			http.Redirect(w, r, "http://shop.test/end", http.StatusTemporaryRedirect)
		case "/away":
			http.Redirect(w, r, other+"/end", http.StatusTemporaryRedirect)
		default:
			echoRequest(w, r)
		}
	})
	for path, want := range map[string]string{
		"/see":   "GET shop.test/end login=u:p key=k body=",
		"/named": "POST shop.test/end login=u:p key=k body=hi",
		"/away":  "POST " + strings.TrimPrefix(other, "http://") + "/end login=: key= body=",
	} {
		s := newSubject(t, httpType, keyIs("url", url+path), "follow_redirects = true", "send = 'hi'", "user = 'u'", "password = 'p'",
			"headers = { Host = 'shop.test', X-Key = 'k' }", expectText(want))
		s.passes(t)
		s.passes(t) // following left the first request as it was
	}
}

func readResponse(wire io.Reader, b *replyBuffer) error {
	b.data = b.data[:0]
	got, err := readHead(wire, http.MethodGet, b) //nolint:bodyclose // there is no connection
	if err != nil {
		return err
	}
	return b.readAll(got.Body)
}

// FuzzReadResponse checks that any body comes through whole, and that no cut response is accepted.
func FuzzReadResponse(f *testing.F) {
	f.Add([]byte("ok"), uint(1))
	f.Add([]byte("HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\n\r\n0\r\n\r\n"), uint(3))
	f.Fuzz(func(t *testing.T, body []byte, cut uint) {
		b := new(replyPool).get()
		_ = readResponse(bytes.NewReader(body), b)
		for _, format := range []string{"Content-Length: %d\r\n\r\n%s.", "Transfer-Encoding: chunked\r\n\r\n%x\r\n%s.\r\n0\r\n\r\n"} {
			wire := fmt.Sprintf("HTTP/1.1 200 OK\r\n"+format, len(body)+1, body)
			if err := readResponse(strings.NewReader(wire), b); len(body) < maxReply && (err != nil || string(b.data) != string(body)+".") {
				t.Errorf("%q gave %q, %v", wire, b.data, err)
			}
			short := wire[:len(wire)-1-int(cut%uint(len(wire)))]
			if err := readResponse(strings.NewReader(short), b); err == nil {
				t.Errorf("accepted %q", short)
			}
		}
	})
}

// BenchmarkHTTP's figures include a small server in the same process.
func BenchmarkHTTP(b *testing.B) {
	response := []byte("HTTP/1.1 200 OK\r\nServer: nginx/1.22.1\r\nDate: Mon, 01 Jan 2024 00:00:00 GMT\r\nContent-Type: text/plain\r\n" +
		"Content-Length: 2\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\nConnection: close\r\nETag: \"1-2\"\r\nAccept-Ranges: bytes\r\n\r\nok")
	request := make([]byte, 1024)
	address := talkOn(b, listenLocally(b), func(conn net.Conn) {
		_, _ = conn.Read(request)
		_, _ = conn.Write(response)
	})
	s := newSubject(b, httpType, keyIs("url", "http://"+address))
	b.Run("run", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if r := s.Run(context.Background(), s.in); r.Outcome != readiness.Pass {
				b.Fatal(r.Cause)
			}
		}
	})
	b.Run("parse", func(b *testing.B) {
		b.ReportAllocs()
		buffer, wire := new(replyPool).get(), bytes.NewReader(nil)
		for b.Loop() {
			wire.Reset(response)
			if err := readResponse(wire, buffer); err != nil {
				b.Fatal(err)
			}
		}
	})
}
