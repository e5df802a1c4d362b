package board

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/readiness"
)

func request(b *Board, method, url string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	b.ServeHTTP(w, httptest.NewRequest(method, url, nil))
	return w
}

func one(a readiness.Answer) []readiness.Tally {
	a.Node, a.Role = "n1", "web"
	return []readiness.Tally{{Role: "web", Need: 1, Answers: []readiness.Answer{a}}}
}

func TestOnlyReadsUnderALoopbackNameAreAnswered(t *testing.T) {
	for line, want := range map[string]int{
		"GET http://127.0.0.1:7324/": 200, "GET http://LOCALHOST:8000/board.js": 200, "HEAD http://[::1]:7324/": 200,
		"GET http://example.com:7324/": 403, "GET http://127.0.0.1.example.com/fleet.json": 403, "GET http://localhost.example.com/": 403,
		"POST http://localhost/": 405, "GET http://localhost/assets/": 404,
	} {
		method, url, _ := strings.Cut(line, " ")
		w := request(New(Options{LoopbackOnly: true}), method, url)
		if w.Code != want || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: got %d and %v, want %d", line, w.Code, w.Header(), want)
		}
	}
	if w := request(New(Options{}), "GET", "http://board.example.com/"); w.Code != http.StatusOK {
		t.Errorf("off loopback: got %d", w.Code)
	}
}

func TestAnOldUpdateIsNotServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(Options{})
		codes := func() [2]int {
			return [2]int{request(b, "GET", "/fleet.json").Code, request(b, "GET", "/node.json?address=n1&role=web").Code}
		}
		before := codes()
		b.Update(one(readiness.Answer{Statement: &readiness.Statement{State: readiness.Ready}}))
		fresh := codes()
		time.Sleep(staleAfter + time.Second)
		if refused := [2]int{503, 404}; before != refused || fresh != [2]int{200, 200} || codes() != refused {
			t.Errorf("got %v, %v, %v", before, fresh, codes())
		}
	})
}

func TestWhatIsLeftOfANodeThatNoLongerCounts(t *testing.T) {
	b := New(Options{})
	detail := func(a readiness.Answer) string {
		b.Update(one(a))
		return request(b, "GET", "/node.json?address=n1&role=web").Body.String()
	}
	s := &readiness.Statement{State: readiness.Ready, Deployment: "v1", Probes: []readiness.Probe{
		{Name: "app", Output: "hunter2", Findings: []readiness.Finding{{Signal: "errors", Detail: "hunter2"}}},
	}}
	if got := detail(readiness.Answer{Statement: s}); !strings.Contains(got, `"app"`) || strings.Contains(got, "hunter2") {
		t.Errorf("want the probe without its output: %s", got)
	}
	if got := detail(readiness.Answer{Err: readiness.ErrNoAnswer}); !strings.Contains(got, `"silent"`) || !strings.Contains(got, `"app"`) || strings.Count(got, "v1") != 1 {
		t.Errorf("want a silent node's last probes and deployment, which its tile does not count for: %s", got)
	}
	if got := detail(readiness.Answer{Err: readiness.ErrNotTrusted}); !strings.Contains(got, `"untrusted"`) || strings.Contains(got, "app") || strings.Contains(got, "ready") {
		t.Errorf("want no verdict for an untrusted node: %s", got)
	}
}

func TestKindsDuringARollout(t *testing.T) {
	now := time.Now()
	b := New(Options{Deployment: "2"})
	for _, c := range []struct {
		want kind
		s    readiness.Statement
	}{
		{ready, readiness.Statement{Deployment: "2", State: readiness.Ready}},
		{behind, readiness.Statement{Deployment: "1", State: readiness.Ready}},
		{failed, readiness.Statement{Deployment: "1", State: readiness.Failed}},
		{silent, readiness.Statement{Deployment: "2", State: readiness.Ready, ExpiresAt: now}},
		{serving, readiness.Statement{Deployment: "2", State: readiness.Pending, Reason: readiness.Waiting, Serving: true}},
		{pending, readiness.Statement{Deployment: "2", State: readiness.Pending, Reason: readiness.Waiting}},
		{trial, readiness.Statement{Deployment: "2", State: readiness.Pending, Reason: readiness.Trial, Serving: true}},
		{held, readiness.Statement{Deployment: "1", State: readiness.Pending, Reason: readiness.Held}},
		{pending, readiness.Statement{Deployment: "2", State: "of a later version"}},
	} {
		if c.s.ExpiresAt.IsZero() {
			c.s.ExpiresAt = now.Add(time.Minute)
		}
		if got := b.tile(readiness.Answer{Statement: &c.s, Err: c.s.Check("2", now)}, "2").Kind; got != c.want {
			t.Errorf("%+v is %s, want %s", c.s, got, c.want)
		}
	}
}
