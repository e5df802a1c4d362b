package logline

import (
	"math"
	"strings"
	"testing"
	"time"
)

func eventsOf(log string) (events []Event) {
	var r Reader
	emit := func(e Event) { events = append(events, e) }
	for line := range strings.SplitSeq(log, "\n") {
		r.Add(line, emit)
	}
	r.flush(emit)
	return events
}

func only(t *testing.T, log string) Event {
	t.Helper()
	events := eventsOf(log)
	if len(events) != 1 {
		t.Fatalf("want one event of %s, got %+v", log, events)
	}
	return events[0]
}

var accessLines = []struct {
	line, route string
	status      int
	took        float64
}{
	{`10.0.0.1 - - [02/Jan/2026:15:04:05 +0000] "GET /item/12?a=b HTTP/1.1" 200 512`, "GET /item/*", 200, 0},
	{`10.0.0.1 - bob [02/Jan/2026:15:04:05 +0000] "POST /order HTTP/2.0" 502 157 "-" "curl/8.5 (0.1)" 0.031`, "POST /order", 502, 0.031},
	{`::1 - - [02/Jan/2026:15:04:05 +0100] "GET /app.3f2a1c.js HTTP/1.1" 304 0 "-" "x" rt=0.002 urt="0.9"`, "GET /*.js", 304, 0.002},
	{`10.0.0.1:3331 [02/Jan/2026:15:04:05.655] front back/one 10/0/30/69/109 503 2750 - - ---- 1/1/1/1/0 0/0 "GET /cart HTTP/1.1"`, "GET /cart", 503, 0.109},
	{`{"level":"INFO","msg":"request","method":"GET","path":"/v1/users/7","status":200,"duration_ms":12.5}`, "GET /v1/users/*", 200, 0.0125},
	{`{"level":30,"req":{"method":"PUT","url":"/a"},"res":{"statusCode":500},"elapsed":"1.5s"}`, "PUT /a", 500, 1.5},
	{`level=info method=GET path=/a status=404 duration=3ms`, "GET /a", 404, 0.003},
	{`INFO:     10.0.0.1:5000 - "GET /docs HTTP/1.1" 200 OK`, "GET /docs", 200, 0},
	{`GET /users 200 4.2 ms - 17`, "GET /users", 200, 0.0042},
	{`[GIN] 2026/01/02 - 15:04:05 | 500 |    1.5ms |       10.0.0.1 | GET      "/users/4"`, "GET /users/*", 500, 0.0015},
	{`[pid: 7|app: 0|req: 1/1] 10.0.0.1 () {32 vars in 4 bytes} [Fri Jan  2 15:04:05 2026] GET /a => generated 5 bytes in 12 msecs (HTTP/1.1 500) 2 headers`, "GET /a", 500, 0.012},
}

func TestAccessLines(t *testing.T) {
	for _, c := range accessLines {
		r := only(t, c.line).Request
		if route, _ := r.Route(); route != c.route || r.Status != c.status || math.Abs(r.Took.Value-c.took) > 1e-9 {
			t.Errorf("%s\ngives %q, %+v", c.line, route, r)
		}
	}
}

var levelLines = map[string]Level{
	`2026-01-02 15:04:05,123 ERROR shop: card declined`:                                     Error,
	`[2026-01-02 15:04:05 +0000] [12] [CRITICAL] WORKER TIMEOUT (pid:13)`:                   Error,
	`2026/01/02 15:04:05 [error] 7#7: *1 connect() failed (111: Connection refused)`:        Error,
	`2026-01-02 15:04:05.123 UTC [7] FATAL:  role "x" does not exist`:                       Error,
	`E0102 15:04:05.000000 7 main.go:3] sync`:                                               Error,
	`time=2026-01-02T15:04:05Z level=error msg="no rates"`:                                  Error,
	`{"level":50,"msg":"no rates"}`:                                                         Error,
	`2026/01/02 15:04:05 failed to save the cart`:                                           Error,
	`2026/01/02 15:04:05 [error] 7#7: *1 open() "/a" failed (2: No such file or directory)`: Warning,
	`[error] 7#7: *1 FastCGI sent in stderr: "PHP message: PHP Deprecated:  old"`:           Warning,
	`[error] 7#7: *1 FastCGI sent in stderr: "PHP message: PHP Fatal error:  no"`:           Error,
	`W, [2026-01-02T15:04:05 #7]  WARN -- : not saved: Read-only file system`:               Error,
	`app.py:3: DeprecationWarning: use another`:                                             Warning,
	`2026-01-02 15:04:05 WARNING retrying after ERROR`:                                      Warning,
	`2026-01-02 15:04:05 INFO user searched for ERROR`:                                      Routine,
	`{"level":"info","msg":"done","error":null}`:                                            Routine,
	`batch done, failed: 0, with no error`:                                                  Routine,
}

func TestLevels(t *testing.T) {
	for line, want := range levelLines {
		if got := only(t, line).Level; got != want {
			t.Errorf("%s has the level %d, want %d", line, got, want)
		}
	}
}

var traces = map[string]string{
	"ERROR Exception on /order\nTraceback (most recent call last):\n  File \"a.py\", line 1\n    x\nKeyError: 'basket'": "KeyError: 'basket'",
	"Traceback (most recent call last):\n  File \"a.py\"\nOSError: a\n\nDuring handling of the above exception, another exception occurred:\n\n" +
		"Traceback (most recent call last):\n  File \"a.py\"\nshop.Sold: out": "shop.Sold: out",
	"ERROR request failed\njava.io.IOException: closed\n\tat a.B.c(B.java:1)\nCaused by: x\n\t... 3 more": "java.io.IOException: closed",
	"TypeError: x is not a function\n    at f (/srv/a.js:1:2)":                                            "TypeError: x is not a function",
}

func TestAStackTraceIsOneError(t *testing.T) {
	for log, want := range traces {
		if e := only(t, log); e.Level != Error || e.Message != want {
			t.Errorf("%s\ngives %+v", log, e)
		}
	}
}

func TestCrashes(t *testing.T) {
	for line, want := range map[string]bool{
		`[WARNING] Worker with pid 9 was terminated due to signal 11`:         true,
		`[ERROR] Worker (pid:9) was sent SIGKILL! Perhaps out of memory?`:     true,
		`[alert] 1#1: worker process 9 exited on signal 11 (core dumped)`:     true,
		`[WARNING] Worker with pid 9 was terminated due to signal 15`:         false,
		`WARNING: [pool www] child 9 exited with code 255 after 1.5 seconds`:  true,
		`[notice] 1#1: worker process 9 exited with code 0`:                   false,
		`[WARNING] (1) : Former worker (9) exited with code 143 (Terminated)`: false,
		"TypeError: no x\n    at f (/srv/a.js:1:2)\n\nNode.js v20.1.0":        true,
		`Node.js v20.1.0`: false,
		`[notice] 1#1: signal 17 (SIGCHLD) received from 9`:                      false,
		`1.2.3.4 - - [02/Jan/2026:15:04:05 +0000] "GET /sigsegv HTTP/1.1" 404 1`: false,
	} {
		if got := only(t, line).Crash; got != want {
			t.Errorf("%s: got %t", line, got)
		}
	}
}

func TestKinds(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`order 12 of a@example.org failed in /srv/1/a.py`, `order 993 of b@example.org failed in /srv/2/a.py`, true},
		{`no such user "ann lee"`, `no such user "bob"`, true},
		{`login refused for ann`, `login refused for bob`, true},
		{`KeyError: 'a'`, `TypeError: 'a'`, false},
		{`cannot reach the database`, `card was declined again`, false},
	} {
		if got := KindOf(c.a).Resembles(KindOf(c.b)); got != c.same {
			t.Errorf("%q and %q: got %t", c.a, c.b, got)
		}
	}
}

var timedLines = []string{
	`2026-01-02 16:04:05,123 INFO a`, `2026-01-02T15:04:05.5Z a`, `::1 - - [02/Jan/2026:10:04:05 -0500] "GET /"`, `2026/01/02 16:04:05 a`,
	`7:M 02 Jan 2026 16:04:05.000 * a`, `Jan  2 16:04:05 host a`, `{"ts":1767366245.5}`, `{"time":1767366245123}`, `2026-01-02 15:04:05 UTC [7] a`,
}

func TestClock(t *testing.T) {
	want := time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)
	clock := Clock{Zone: time.FixedZone("", 3600), Now: want}
	for _, line := range timedLines {
		if got, ok := clock.Of(line); !ok || !got.Equal(want) {
			t.Errorf("%s: got %v", line, got)
		}
	}
	if got, ok := clock.Of("took 00:00:05"); ok {
		t.Errorf("a length of time is read as %v", got)
	}
}

func FuzzReader(f *testing.F) {
	for _, c := range accessLines {
		f.Add(c.line)
	}
	for line := range levelLines {
		f.Add(line)
	}
	for log := range traces {
		f.Add(log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		events := eventsOf(log)
		if len(events) > strings.Count(log, "\n")+1 {
			t.Errorf("%d events", len(events))
		}
		for _, e := range events {
			route, area := e.Request.Route()
			e.Request.IsCheck(log)
			took := e.Request.Took.Value
			if len(e.Message) > maxMessage || len(route)+len(area) > 400 || len(KindOf(e.Message)) > maxWords*wordLength ||
				e.Request.Status != 0 && (e.Request.Status < 100 || e.Request.Status > 599) || math.IsNaN(took) || took < 0 {
				t.Errorf("out of bounds: %+v on %s", e, route)
			}
		}
	})
}

func FuzzClock(f *testing.F) {
	for _, line := range timedLines {
		f.Add(timedLines[0], line)
	}
	f.Fuzz(func(t *testing.T, earlier, line string) {
		fresh := Clock{Zone: time.UTC, Now: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)}
		used := fresh
		used.Of(earlier)
		want, _ := fresh.Of(line)
		if got, _ := used.Of(line); !got.Equal(want) {
			t.Errorf("after another line it is %v, and alone %v", got, want)
		}
	})
}
