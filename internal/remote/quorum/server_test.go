package quorum

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readyd/readyd/readiness"
)

func TestMistakesInTheKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"size = 3":                                    "system",
		"system = 'galeria'; size = 3":                "galera",
		"system = 'etcd'":                             "size",
		"system = 'etcd'; size = 0":                   "size",
		"system = 'etcd'; size = 3; min = 0":          "min",
		"system = 'etcd'; size = 3; min = 4":          "min must be at most size",
		"system = 'etcd'; size = 3; user = 'u'":       "password",
		"system = 'galera'; size = 3":                 "user",
		"system = 'rabbitmq'; size = 3":               "password",
		"system = 'sentinel'; size = 3":               "master",
		"system = 'sentinel'; size = 3; master='a b'": "has no spaces",

		"system = 'etcd'; size = 3; allow_donor = true":               "allow_donor",
		"system = 'corosync'; size = 3; address = 'a'":                "address",
		"system = 'etcd'; size = 3; address = ''":                     "address must be",
		"system = 'etcd'; size = 3; address = 'a:0'":                  "from 1 to 65535",
		"system = 'etcd'; size = 3; address = 'a:65536'":              "from 1 to 65535",
		"system = 'etcd'; size = 3; address = 'a:1,b:2'":              "address must be",
		"system = 'etcd'; size = 3; address = 'a,b'":                  "address must be",
		"system = 'etcd'; size = 3; address = 'unix:relative'":        "address must be",
		"system = 'etcd'; size = 3; address = 'ftp://a'":              "address must be",
		"system = 'etcd'; size = 3; address = 'http://u:hunter2@a'":   "must hold no login",
		"system = 'etcd'; size = 3; address = 'http://a'; tls = true": "use https://",
		"system = 'zookeeper'; size = 3; address = 'http://a'":        "address must be",
	} {
		_, err := load(t, strings.ReplaceAll(keys, "; ", "\n"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), canary) {
			t.Errorf("%s: want a mistake with %q, got %v", keys, want, err)
		}
	}
}

// serve listens on loopback, and calls handle for each connection.
func serve(t *testing.T, handle func(net.Conn)) (address string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var handlers sync.WaitGroup
	t.Cleanup(func() { l.Close(); handlers.Wait() })
	handlers.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			handlers.Go(func() { handle(conn); conn.Close() })
		}
	})
	return l.Addr().String()
}

func TestServersThatMisbehave(t *testing.T) {
	for _, system := range []string{"galera", "etcd", "zookeeper", "rabbitmq", "sentinel", "patroni"} {
		check := func(address string, timeout time.Duration, outcome readiness.Result, cause string) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			r := cluster(t, system, fmt.Sprintf("address = %q", address)).Check(ctx)
			if r.Outcome != outcome || !strings.Contains(r.Cause, cause) || strings.Contains(r.Cause, canary) {
				t.Errorf("%s: want %s %q, got %s %q", system, outcome, cause, r.Outcome, r.Cause)
			}
		}
		silent := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
		check(serve(t, silent), 50*time.Millisecond, readiness.Unknown, "timed out")
		check(serve(t, func(net.Conn) {}), time.Minute, readiness.Unknown, "")
		check(serve(t, func(conn net.Conn) { fmt.Fprintln(conn, canary) }), time.Minute, readiness.Unknown, "")
		check("unix:/nonexistent/socket", time.Minute, readiness.Fail, "no such file or socket")
		if system == "galera" {
			continue // it has a test of its own
		}
		endless := func(conn net.Conn) {
			_, err := conn.Read(make([]byte, 4096))
			if system == "sentinel" {
				fmt.Fprint(conn, "+")
			} else {
				fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n")
			}
			for chunk := make([]byte, 64<<10); err == nil; {
				_, err = conn.Write(chunk)
			}
		}
		check(serve(t, endless), time.Minute, readiness.Unknown, "longer than 1 MiB")
	}
}

// standInMySQL lets anyone log in, and answers the first query with the head of
// a result that has so many columns. rest sends the rows.
func standInMySQL(columns byte, rest func(send func(string) error)) func(net.Conn) {
	return func(conn net.Conn) {
		var sequence byte
		send := func(payload string) error {
			n := len(payload)
			_, err := conn.Write(append([]byte{byte(n), byte(n >> 8), byte(n >> 16), sequence}, payload...))
			sequence++
			return err
		}
		receive := func() {
			var head [4]byte
			_, _ = io.ReadFull(conn, head[:])
			_, _ = io.CopyN(io.Discard, conn, int64(head[0])|int64(head[1])<<8)
			sequence = head[3] + 1
		}
		_ = send("\x0a10.11\x00\x01\x00\x00\x00saltsalt\x00\x01\x82")
		receive()
		_ = send("\x00\x00\x00\x02\x00\x00\x00") // OK
		receive()
		_ = send(string(rune(columns)))
		for range columns {
			_ = send("\x03def\x00\x00\x00\x01c\x00\x0c\x21\x00\xff\x00\x00\x00\xfd\x00\x00\x00\x00\x00")
		}
		_ = send("\xfe\x00\x00\x02\x00") // the end of the columns
		rest(send)
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		_, _ = io.Copy(io.Discard, conn)
	}
}

func TestAMySQLResultThatNeverEnds(t *testing.T) {
	check := func(timeout time.Duration, cause string, server func(net.Conn)) {
		t.Helper()
		c := cluster(t, "galera", fmt.Sprintf("address = %q", serve(t, server)))
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		done := make(chan Result, 1)
		go func() { done <- c.Check(ctx) }()
		select {
		case r := <-done:
			if r.Outcome != readiness.Unknown || !strings.Contains(r.Cause, cause) {
				t.Errorf("want unknown %q, got %+v", cause, r)
			}
		case <-time.After(20 * time.Second):
			t.Errorf("%q: the probe hangs", cause)
		}
	}
	check(200*time.Millisecond, "timed out", standInMySQL(2, func(func(string) error) {}))
	check(200*time.Millisecond, "", standInMySQL(3, func(func(string) error) {}))
	check(time.Minute, "longer than 1 MiB", standInMySQL(2, func(send func(string) error) {
		for range 64 {
			_ = send("\x01a\xfc\x00\x80" + strings.Repeat("b", 0x8000))
		}
	}))
}

func TestAMissingPasswordFileOpensNoConnection(t *testing.T) {
	address := serve(t, func(net.Conn) { t.Error("it connected") })
	r := cluster(t, "galera", fmt.Sprintf("address = %q\npassword = { file = 'missing' }", address)).Check(t.Context())
	if r.Outcome != readiness.Unknown || !strings.Contains(r.Cause, "missing") {
		t.Errorf("got %+v", r)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := serve(t, func(net.Conn) { t.Error("the login went to another server") })
	s := httptest.NewServer(http.RedirectHandler("http://"+elsewhere, http.StatusFound))
	defer s.Close()
	if r := cluster(t, "rabbitmq", fmt.Sprintf("address = %q", s.URL)).Check(t.Context()); r.Cause != "GET /api/overview gave status 302" {
		t.Errorf("got %+v", r)
	}
}

// The stand-in wants a token for every call to the gateway, as etcd 3.7 does.
func TestEtcdKeepsItsTokenUntilItIsRefused(t *testing.T) {
	replies := parseRecording(recorded(t, "etcd/healthy"))
	var mu sync.Mutex
	var logins int
	var token string
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		switch login := r.URL.Path == "/v3/auth/authenticate"; {
		case login && string(body) != `{"name":"u","password":"right"}`:
			http.Error(w, `{"message":"etcdserver: authentication failed, invalid user ID or password"}`, http.StatusBadRequest)
		case login:
			logins++
			token = fmt.Sprint("token", logins)
			fmt.Fprintf(w, `{"token":%q}`, token)
		case r.Method == http.MethodPost && (token == "" || r.Header.Get("Authorization") != token):
			http.Error(w, `{"message":"etcdserver: invalid auth token"}`, http.StatusUnauthorized)
		default:
			fmt.Fprint(w, replies[r.Method+" "+r.URL.Path].body)
		}
	}))
	defer s.Close()
	file := filepath.Join(t.TempDir(), "password")
	c := cluster(t, "etcd", fmt.Sprintf("address = %q\nuser = 'u'\npassword = { file = %q }", s.URL, file))
	check := func(password string, want readiness.Result, wantLogins int) {
		t.Helper()
		if err := os.WriteFile(file, []byte(password), 0o600); err != nil {
			t.Fatal(err)
		}
		r := c.Check(t.Context())
		mu.Lock()
		defer mu.Unlock()
		if r.Outcome != want || logins != wantLogins {
			t.Errorf("want %s after %d logins, got %+v after %d", want, wantLogins, r, logins)
		}
	}
	check("right", readiness.Pass, 1)
	check("right", readiness.Pass, 1)
	mu.Lock()
	token = ""
	mu.Unlock()
	check("right", readiness.Pass, 2)
	check("wrong", readiness.Unknown, 2)
}
