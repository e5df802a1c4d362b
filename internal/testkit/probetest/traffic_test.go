package probetest

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/probe"
)

func metricEntry(more string) Entry {
	at := func(_ *testing.T, address string) string {
		return fmt.Sprintf("url = 'http://%s/?token=%s'\nuser = 'u'\npassword = %[2]q\nselect = 'depth'\nmax = 5\n%s", address, Secret, more)
	}
	serving := func(body string) Keys {
		return func(t *testing.T) string {
			return at(t, Serve(t, func(conn net.Conn) {
				if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\nother{user=%q} 1\n%s", Secret, body)
				}
			}))
		}
	}
	return Entry{
		At: at, Greeting: "HTTP/1.1 200 OK\r\n\r\n", Sound: serving("depth 5\n"), Absent: serving("depth 6\n"),
		Unclear: map[string]Keys{"no series": serving(""), "NaN": serving("depth NaN\n"), "cut short": serving("depth 1")},
	}
}

func TestMetricWithPerConforms(t *testing.T) {
	e := metricEntry("per = 'depth'")
	e.Absent, e.Input.Span.Stage = nil, probe.Sliding
	Run(t, probe.Builtin(), "metric", e)
}

func logEntry() Entry {
	watching := func(path string) string { return fmt.Sprintf("path = %q\nforbid = %q", path, Secret) }
	return Entry{
		Sound: func(t *testing.T) string { return watching(Save(t, Secret+" of an earlier release\n")) },
		Unclear: map[string]Keys{
			"abandoned": func(t *testing.T) string {
				path := Save(t, "")
				must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
				return watching(path)
			},
			"missing": Fixed(watching("/no/such/log")),
			"device":  Fixed(watching("/dev/zero")),
			"pipe": func(t *testing.T) string {
				path := filepath.Join(t.TempDir(), "pipe")
				must(t, syscall.Mkfifo(path, 0o600))
				return watching(path)
			},
		},
	}
}
