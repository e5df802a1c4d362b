package report_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

func hook(t *testing.T, keys string, handle http.HandlerFunc) sender {
	return newSender(t, fmt.Sprintf("type = 'webhook'\nurl = '%s/?key=%s'\n%s", reporttest.NewGate(t, handle).URL, reporttest.Secret, keys))
}

func TestWebhookKeepsItsIDOnlyAcrossRetries(t *testing.T) {
	ids, statuses := make(chan string, 1), make(chan int, 1)
	s := hook(t, "", func(w http.ResponseWriter, r *http.Request) {
		ids <- r.Header.Get("webhook-id")
		w.WriteHeader(<-statuses)
	})
	try := func(status int) string {
		statuses <- status
		if err := s.Sender.Send(t.Context(), []report.Message{s.node.Message(t, "web", time.Minute)}); (err == nil) != (status == 200) {
			t.Errorf("%d gave %v", status, err)
		}
		return <-ids
	}
	s.node.Set("web", readiness.Ready)
	first, retry, refresh := try(500), try(200), try(500)
	s.node.Set("web", readiness.Failed)
	if change := try(200); first == "" || strings.Contains(first, ".") || retry != first || refresh == first || change == refresh {
		t.Errorf("first %q, retry %q, refresh %q, change %q", first, retry, refresh, change)
	}
}

func TestWebhookSignsWithEachSecret(t *testing.T) {
	secrets := []string{"whsec_" + reporttest.Secret, "bmV3ZXIgc2VjcmV0LCBubyBwcmVmaXg="}
	must(t, hook(t, fmt.Sprintf("secret = %q", strings.Join(secrets, "\n")), func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for secret, valid := range map[string]bool{secrets[0]: true, secrets[1]: true, "b3RoZXI=": false} {
			library, _ := standardwebhooks.NewWebhook(secret)
			if err := library.Verify(body, r.Header); (err == nil) != valid {
				t.Errorf("with %s the library says %v", secret, err)
			}
		}
	}).send(readiness.Ready, "web"))
}

func TestWebhookAnswers(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		want       string
		pause      time.Duration
	}{
		{307, "", "redirects are not followed", 0},
		{400, "soon", "400 Bad Request", 0},
		{410, "", "nothing more is sent", 100 * 365 * 24 * time.Hour},
		{429, "120", "asked for a pause", 2 * time.Minute},
		{503, "99999999999999999999", "503", time.Hour},
		{503, "Mon, 01 Jan 2001 00:00:30 GMT", "503", 30 * time.Second},
	} {
		err := hook(t, "", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/" {
				t.Error("a redirect was followed")
			}
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			w.Header().Set("Retry-After", c.retryAfter)
			http.Error(w, reporttest.Secret, c.status)
		}).send(readiness.Ready, "web")
		wantError(t, err, c.want)
		var pause interface{ RetryAfter() time.Duration }
		if asked := errors.As(err, &pause); asked != (c.pause > 0) || asked && pause.RetryAfter() != c.pause {
			t.Errorf("%d with %q: the pause is %v, want %s", c.status, c.retryAfter, pause, c.pause)
		}
	}
}

func TestWebhookErrorsHoldNoSecret(t *testing.T) {
	garble := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, reporttest.Secret, "\r\n\r\n")
		conn.Close()
	}
	wantError(t, hook(t, "", garble).send(readiness.Ready, "web"), "could not be understood")
	wantError(t, hook(t, `headers = { X-Token = "`+reporttest.Secret+`\nmore" }`, garble).send(readiness.Ready, "web"), "X-Token holds a line break")
	wantError(t, hook(t, `secret = { env = "READYD_NOT_SET" }`, garble).send(readiness.Ready, "web"), "READYD_NOT_SET is not set")
}
