package report

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/readiness"
)

const (
	// maxRetryAfter keeps a wrong Retry-After from silencing a node for days.
	maxRetryAfter = time.Hour
	forever       = 100 * 365 * 24 * time.Hour
	// webhookParallel lets 1,000 roles reach a receiver that takes 100 ms in under 7 s.
	webhookParallel = 16
)

// webhook posts each statement as the Standard Webhooks specification says.
type webhook struct {
	url     *url.URL
	client  *netclient.Client
	secret  config.Secret
	headers map[string]config.Secret
	// unsent has, by role, the event that the receiver has yet to accept.
	unsent map[string]event
	mu     sync.Mutex // guards unsent
}

// event is one message to a receiver, however often it is tried. Receivers drop
// an id that they know, so a change and a refresh each need a new one.
type event struct {
	id       string
	sequence uint64
	reason   readiness.Reason // a withdrawal keeps the sequence
}

func newWebhook(t *config.Table, r *Report) {
	w := &webhook{secret: t.Secret("secret"), headers: t.Secrets("headers"), unsent: map[string]event{}}
	w.url, w.client = readServer(t)
	w.client.Proxy = true
	if t.Has("secret") {
		t.Require("secret")
	}
	// A secret that cannot be read yet, or by this user, is checked at each use.
	if secret, _ := w.secret.Value(); secret != "" {
		if _, err := signWebhook(secret, "", "", nil); err != nil {
			t.Errorf("secret", "%v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.headers)) {
		switch lower := strings.ToLower(name); {
		case name == "" || strings.Trim(lower, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "":
			t.Errorf("headers", "%q cannot be the name of a header; use letters, digits and hyphens", name)
		case slices.Contains([]string{"webhook-id", "webhook-timestamp", "webhook-signature", "content-length", "transfer-encoding"}, lower):
			t.Errorf("headers", "readyd sets the header %s itself; remove it", name)
		}
	}
	r.Sender, r.Destination, r.Parallel = w, w.url.String(), webhookParallel
}

func (w *webhook) Send(ctx context.Context, messages []Message) error {
	m := messages[0]
	header, err := w.header(w.eventID(m.Statement), m.Document)
	if err != nil {
		return err
	}
	resp, err := w.client.Open(ctx, http.MethodPost, w.url, header, m.Document)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.ContentLength > 0 && resp.ContentLength <= 4<<10 {
		_, _ = io.Copy(io.Discard, resp.Body) // so that the connection can be used again
	}
	if resp.StatusCode/100 == 2 {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.unsent, m.Statement.Role)
		return nil
	}
	err = fmt.Errorf("%s answered %s", w.url.Host, netclient.Status(resp.StatusCode))
	if resp.StatusCode == http.StatusGone {
		return pause{fmt.Errorf("%w, so nothing more is sent until the report is edited or the agent restarts", err), forever}
	}
	if d := retryAfter(resp.Header, time.Now()); d > 0 {
		return pause{fmt.Errorf("%w, and asked for a pause", err), d}
	}
	return err
}

func (w *webhook) Close() { w.client.Close() }

func (w *webhook) eventID(s *readiness.Statement) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	e, ok := w.unsent[s.Role]
	if !ok || e.sequence != s.Sequence || e.reason != s.Reason {
		e = event{"msg_" + rand.Text(), s.Sequence, s.Reason}
		w.unsent[s.Role] = e
	}
	return e.id
}

func (w *webhook) header(id string, body []byte) (http.Header, error) {
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	h := http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}}
	for name, secret := range w.headers {
		value, err := secret.Value()
		if err != nil {
			return nil, err
		}
		h.Set(name, value)
	}
	secret, err := w.secret.Value()
	if secret == "" {
		return h, err
	}
	signature, err := signWebhook(secret, id, timestamp, body)
	h.Set("Webhook-Signature", signature)
	return h, err
}

// signWebhook signs with each of the secrets, which are separated by white
// space, so that one can be replaced without a gap.
func signWebhook(secrets, id, timestamp string, body []byte) (string, error) {
	var signatures []string
	for secret := range strings.FieldsSeq(secrets) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) == 0 {
			signatures = nil
			break
		}
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	if signatures == nil {
		return "", errors.New(`the secret must be "whsec_" and then base64; make one with: echo whsec_$(openssl rand -base64 32)`)
	}
	return strings.Join(signatures, " "), nil
}

// pause is a failure after which the receiver wants to hear nothing for a while.
type pause struct {
	error
	length time.Duration
}

func (p pause) RetryAfter() time.Duration { return p.length }

// retryAfter reads seconds or a date. A date is measured on the receiver's own
// clock where it tells the time.
func retryAfter(h http.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}

func webhookHelp() config.Help {
	return config.Help{
		About: "A POST of each statement, with Standard Webhooks headers.",
		Example: `url = "https://deploys.example.com/readyd"
secret = { file = "/etc/readyd/webhook-secret" }`,
		Keys: map[string]string{
			"url":     "Where to POST; its path and query stay out of logs.",
			"secret":  "`whsec_` and base64, to sign with; to rotate it, give the old and the new with a space between.",
			"headers": "More headers.",
			"tls":     "`true`, or a table that says whom to trust.",
		},
	}
}
