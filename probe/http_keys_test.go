package probe

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/testkit/standin"
)

func packed[W io.WriteCloser](pack func(io.Writer) W, s string) string {
	var b bytes.Buffer
	w := pack(&b)
	fmt.Fprint(w, s)
	w.Close()
	return b.String()
}

func TestHTTPBodiesAndHeaders(t *testing.T) {
	const utf16 = "o\x00k\x00"
	zipped, bomb := packed(gzip.NewWriter, `{"ok":true}`), packed(gzip.NewWriter, strings.Repeat("x", 2*maxReply))
	for _, c := range []struct {
		sight
		cause, keys, header, body string
	}{
		{seesIt, "", "json = { ok = true }", "Content-Encoding: GZIP", zipped},
		{seesIt, "", "expect = '^ok$'", "Content-Encoding: deflate", packed(zlib.NewWriter, "ok")},
		{seesItIsNot, "forbidden", "forbid = 'ok'", "Content-Encoding: gzip", zipped},
		{seesAMess, "closed before", "expect = 'ok'", "Content-Encoding: gzip", zipped[:len(zipped)-4]},
		{seesAMess, "1 MiB", "forbid = 'y'", "Content-Encoding: gzip", bomb},
		{seesAMess, "Content-Encoding", "forbid = 'error'", "Content-Encoding: br", "hunter2"},
		{seesIt, "", "", "Content-Encoding: br", "nobody looks"},
		{seesAMess, "not UTF-8", "forbid = 'error'", "A: b", zipped},
		{seesIt, "", "expect = '^ok$'", "A: b", "\uFEFFok"},
		{seesIt, "", "expect = '^ok$'", "A: b", "\xff\xfe" + utf16},
		{seesAMess, "not UTF-8", "expect = 'ok'", "A: b", utf16},
		{seesAMess, "not UTF-8", "forbid = 'échec'", "A: b", "\xe9chec"},
		{seesIt, "", "forbid = 'error'", "A: b", "caf\xe9"},
		{seesIt, "", "expect_headers = { x-version = '^${deployment}$' }", "X-Version: 1.4+2", ""},
		{seesItIsNot, "X-Version does not match", "expect_headers = { x-version = '^1$' }", "X-Version: 1\r\nX-Version: hunter2", ""},
		{seesItIsNot, "X-Version is missing", "expect_headers = { x-version = '.*' }", "A: b", ""},
		{seesIt, "", "json = { s = ['green', 'yellow', 3] }", "A: b", `{"s":"yellow"}`},
		{seesItIsNot, `is not "green" or "yellow"`, "json = { s = ['green', 'yellow'] }", "A: b", `{"s":"red"}`},
		{seesIt, "", "json_min = { n = 3 }\njson_max = { n = 3.0 }", "A: b", `{"n":3}`},
		{seesItIsNot, "below the minimum of 3", "json_min = { n = 3 }", "A: b", `{"n":2.999999999999999999999}`},
		{seesItIsNot, "above the maximum of 0.5", "json_max = { a.n = 0.5 }", "A: b", `{"a":{"n":1e3}}`},
		{seesAMess, "is missing", "json_max = { n = 1 }", "A: b", `{}`},
		{seesAMess, "is null, not a number", "json_max = { n = 1 }", "A: b", `{"n":null}`},
		{seesAMess, "is text, not a number", "json_max = { n = 1 }", "A: b", `{"n":"0"}`},
	} {
		address := talkOn(t, listenLocally(t), answerWith("HTTP/1.1 200 OK\r\n"+c.header+"\r\n\r\n"+c.body))
		c.with(t, c.cause, httpType, keyIs("url", "http://"+address), c.keys)
	}
}

func TestSendFile(t *testing.T) {
	url := serveHTTPOn(t, listenLocally(t), func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%x", body)
	})
	for saved, sent := range map[string]string{
		"token\r\n": "token", "\uFEFFtoken": "token", "\xff\xfet\x00\n\x00": "t", "v${deployment}\n": "v1.4+2",
		"a\r\nb\r\n": "", "a\r\n\r\n": "", "a\nb": "", "\x80\r": "", "\x00\x01\n": "", "a\rb": "",
	} {
		if sent == "" {
			sent = saved
		}
		file := saveFile(t, filepath.Join(t.TempDir(), "request"), saved)
		newSubject(t, httpType, keyIs("url", url), "send = { file = '"+file+"' }", expectText(fmt.Sprintf("%x", sent))).passes(t)
	}
}

func TestRedirectToAnotherMachineIsNotFollowed(t *testing.T) {
	// The address is one of those kept for documentation, and is never dialled.
	address := talkOn(t, listenLocally(t), answerWith("HTTP/1.1 302 There\r\nLocation: http://192.0.2.77/hunter2\r\n\r\n"))
	seesAMess.with(t, "another machine", httpType, keyIs("url", "http://"+address), "follow_redirects = true")
}

func TestRedirectPaths(t *testing.T) {
	url := serveHTTPOn(t, listenLocally(t), func(w http.ResponseWriter, r *http.Request) {
		if to := r.Header.Get("To"); r.RequestURI == "/a/b?q" {
			w.Header().Set("Location", to)
			w.WriteHeader(http.StatusFound)
		}
		fmt.Fprint(w, r.RequestURI)
	})
	for to, want := range map[string]string{"c": "/a/c", "../c?r": "/c?r", "?r": "/a/b?r", "/%2F/|": "/%2F/|", strings.TrimPrefix(url, "http:"): "/"} {
		newSubject(t, httpType, keyIs("url", url+"/a/b?q"), "follow_redirects = true", "headers = { To = '"+to+"' }", expectText(want)).passes(t)
	}
}

func TestCertificateChecks(t *testing.T) {
	lasting := func(d time.Duration) func(*x509.Certificate) {
		return func(c *x509.Certificate) { c.NotAfter = time.Now().Add(d) }
	}
	root := standin.NewCA(t, "root")
	serve := func(c *standin.Certificate) string {
		pair, err := tls.LoadX509KeyPair(c.File, c.KeyFile)
		succeeds(t, err)
		return talkOn(t, tls.NewListener(listenLocally(t), &tls.Config{Certificates: []tls.Certificate{pair}}), answerWith("HTTP/1.1 204 OK\r\n\r\n"))
	}
	all := func(s sight, cause, address, settings string) {
		t.Helper()
		trust := "tls = { ca = '" + root.File + "', " + settings
		if strings.Contains(settings, "insecure") {
			trust = "tls = { " + settings
		}
		s.with(t, cause, tcpType, keyIs("address", address), trust+", server_name = 'shop.test' }")
		s.with(t, cause, httpType, keyIs("url", "https://"+address), trust+" }", "headers = { Host = 'shop.test' }")
	}
	leaf := root.Issue(t, "shop.test", lasting(10*time.Hour))
	address := serve(leaf)
	all(seesIt, "", address, "valid_for = '9h', same_as = '"+leaf.File+"'")
	nameless := serve(root.Issue(t, "other.test", lasting(10*time.Hour)))
	all(seesAMess, "certificate", nameless, "any_name = false")
	all(seesIt, "", nameless, "any_name = true")
	all(seesAMess, "must last another 14d", nameless, "any_name = true, valid_for = '14d'")
	all(seesAMess, "unknown authority", serve(standin.NewCA(t, "another").Issue(t, "shop.test")), "any_name = true")
	all(seesAMess, "must last another 14d", address, "valid_for = '14d'")
	all(seesAMess, "the certificate expires on", address, "valid_for = '11h', insecure = true")
	all(seesAMess, "may need a reload", address, "same_as = '"+root.Issue(t, "shop.test").File+"'")
	all(seesNothing, "holds no certificate", address, "same_as = '"+leaf.KeyFile+"'")
	all(seesAMess, "a CA's certificate", serve(root.Issue(t, "issuer", standin.AsCA, lasting(time.Hour)).Issue(t, "shop.test")), "valid_for = '2h'")
	all(seesAMess, "common name", serve(root.Issue(t, "shop.test", func(c *x509.Certificate) { c.DNSNames = nil })), "insecure = false")
	all(seesAMess, "names another host", serve(root.Issue(t, "bank.test")), "insecure = false")
	all(seesAMess, "unknown authority", serve(standin.NewCA(t, "other").Issue(t, "shop.test")), "insecure = false")

	forTheAddress := root.Issue(t, "node.test", func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.ParseIP(ownLoopback())} })
	seesIt.with(t, "", httpType, keyIs("url", "https://"+serve(forTheAddress)), "tls = { ca = '"+root.File+"' }", "headers = { Host = 'shop.test' }")
}

func TestHexDialogue(t *testing.T) {
	at := keyIs("address", talkOn(t, listenLocally(t), func(conn net.Conn) { _, _ = io.CopyN(conn, conn, 3) }))
	seesIt.with(t, "", tcpType, at, "send_hex = '80 00 FF'", "expect_hex = '8000'")
	seesItIsNot.with(t, "does not start with", tcpType, at, "send_hex = '8000ff'", "expect_hex = '00ff'")
	seesAMess.with(t, "closed before", tcpType, at, "send_hex = '8000ff'", "expect_hex = '8000ff01'")
	seesAMess.with(t, "does not match", tcpType, at, "send_hex = '818181'", `expect = '\x81'`)
}

func TestMistakesInNetworkKeys(t *testing.T) {
	const tcp, web, run = "type = 'tcp'\naddress = 'a:1'\n", "type = 'http'\nurl = 'http://a'\n", "type = 'exec'\ncommand = 'true'\n"
	for keys, want := range map[string]string{
		"type = 'http'\nurl = ' '":             "not a valid URL",
		"type = 'http'\nurl = 'http://a/100%'": "write %25",
		tcp + "send_hex = '8'":                 "pairs of hex digits",
		tcp + "expect_hex = 0x10":              "pairs of hex digits",
		tcp + "send = 'a'\nsend_hex = '61'":    "keep one",
		tcp + "proxy_protocol = 'v3'":          "unknown proxy_protocol",
		tcp + "tls = { same_as = '' }":         "same_as is empty",
		web + "protocol = 'h3'":                "unknown protocol",
		web + "forbid = ''":                    "forbid is empty",
		web + "expect_headers = { A = '' }":    "regexps in quotes",
		web + "json = { a = [] }":              "empty list",
		web + "json = { a = [[1]] }":           "is a list",
		web + "json_min = { a = 'many' }":      "paths and numbers",
		web + "json_max = { a = nan }":         "paths and numbers",
		web + "max_time = 0":                   "longer than 0",
		run + "codes = []":                     "codes is empty",
		run + "codes = [0, 256]":               "from 0 to 255",
		run + "codes = [127]":                  "cannot pass",

		web + "json_min = { a = 2 }\njson_max = { a = 1 }":        "nothing could pass",
		web + "follow_redirects = true\ntls = { Same_As = 'a' }":  "need an https:// URL",
		web + "follow_redirects = true\ntls = { valid_for = 60 }": "need an https:// URL",
	} {
		if _, err := loadKeys(t, NewHost(), keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", keys, err, want)
		}
	}
}

func TestBytesWrittenAsTextAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`send = "\x80"`: "send_hex", `send = "AB\xff\x01"`: "send_hex", `send = '\x80'`: "send_hex", `send = 'PING\r\n'`: "double quotes",
		`send = "café\r\n"`: "", `expect = 'café\x0a\\x81'`: "",
	} {
		_, err := loadKeys(t, NewHost(), "type = 'tcp'\naddress = 'a:1'\n"+keys)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", keys, err, want)
		}
	}
}

func TestBytesExpectedAsTextGetAWarning(t *testing.T) {
	for _, keys := range []string{`expect = '\x81'`, `expect = "^\x81"`} {
		path := saveFile(t, filepath.Join(t.TempDir(), "readyd.toml"), "[role.web.probe.p]\ntype = 'tcp'\naddress = 'a:1'\n"+keys)
		c, err := config.Load(path, func(c *config.Config) { Builtin().New(c.Roles[0].Probes[0], NewHost()) })
		succeeds(t, err)
		if got := strings.Join(c.Warnings, "\n"); !strings.Contains(got, "expect_hex") {
			t.Errorf("%s warned %q", keys, got)
		}
	}
}
