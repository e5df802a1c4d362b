//go:build e2e

package web

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/textproto"
	"strings"
	"sync"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func generatedURL(random *rand.Rand) string {
	pick := func(most int, parts ...string) (s string) {
		for range random.IntN(most + 1) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	origins := []string{"127.0.0.1", "127.0.0.1:80", "LocalHost", "shop.localhost:80", "[::1]", "127.0.0.1:", "bücher.localhost"}
	pieces := append(strings.Fields(`a B / / / // . .. /./ /../ %2F %2f %20 %25 %41 %2e%2e %00 é ${deployment} + : @ ; , = & ! * ( ) ~ | ^ " < > [ ] { } \ '`), "`")
	return "http://" + origins[random.IntN(len(origins))] + pick(1, "/"+pick(8, pieces...), "/"+pick(8, pieces...)) +
		pick(1, "?"+pick(5, append(pieces, "?", "%", "%zz")...)) + pick(1, "#"+pick(2, "a", "/", "?"))
}

func TestRequestsAreThoseOfCurl(t *testing.T) {
	node, random := lab.Isolated(t), rand.New(rand.NewPCG(1, 2))
	var mu sync.Mutex
	seen := map[string]string{}
	l := node.Listen(t, ":80")
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			lines := textproto.NewReader(bufio.NewReader(conn))
			first, _ := lines.ReadLine()
			header, _ := lines.ReadMIMEHeader()
			mu.Lock()
			seen[header.Get("Case")] = first + " Host: " + header.Get("Host")
			mu.Unlock()
			fmt.Fprintf(conn, "HTTP/1.1 %d Fine\r\nConnection: close\r\n\r\n", http.StatusNoContent)
			conn.Close()
		}
	}()
	var urls []string
	var config strings.Builder
	curl := []string{"env", "LC_ALL=C.UTF-8", "curl"}
	for i := range 400 {
		url := generatedURL(random)
		urls = append(urls, url)
		fmt.Fprintf(&config, "[role.r%d.probe.p]\ntype = 'http'\ntimeout = 60\nurl = %q\nheaders = { Case = 'readyd %[1]d' }\n", i, url)
		curl = append(curl, "-sS", "--globoff", "--noproxy", "*", "-H", fmt.Sprint("Case: curl ", i), strings.ReplaceAll(url, "${deployment}", deployment), "--next")
	}
	node.Run(t, curl[:len(curl)-1]...).Expect(t, 0)
	node.Readyd(t, "check", "--deployment", deployment, "--config", lab.WriteFile(t, t.TempDir()+"/readyd.toml", config.String())).Expect(t, 0)
	mu.Lock()
	defer mu.Unlock()
	for i, url := range urls {
		// Versions of curl differ in the case of the escapes that they add.
		want := strings.ReplaceAll(seen[fmt.Sprint("curl ", i)], "%c3%a9", "%C3%A9")
		if got := seen[fmt.Sprint("readyd ", i)]; got != want || want == "" {
			t.Errorf("%s\nreadyd: %s\ncurl:   %s", url, got, want)
		}
	}
}
