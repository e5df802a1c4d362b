package readiness_test

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/readiness"
)

const webhookSecret = "whsec_c2hhcmVkIGJ5IHRoZSB3aG9sZSBmbGVldA=="

// signedWebhook has the Standard Webhooks project's own library sign a statement.
func signedWebhook(t testing.TB, at time.Time) (http.Header, []byte) {
	node := identity.Ephemeral()
	body, err := node.Sign(&readiness.Statement{Version: 1, Node: readiness.Node{ID: node.ID()}, Role: "web", State: readiness.Failed})
	library, libraryErr := standardwebhooks.NewWebhook(webhookSecret)
	if err = errors.Join(err, libraryErr); err != nil {
		t.Fatal(err)
	}
	signature, err := library.Sign("msg_1", at, body)
	if err != nil {
		t.Fatal(err)
	}
	return http.Header{"Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {"v2,other " + signature}}, body
}

func receiveWebhook(v *readiness.Verifier, secret string, header http.Header, body []byte) (*readiness.Statement, error) {
	r := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body))
	r.Header = header
	return v.VerifyWebhook(r, secret)
}

func TestVerifyWebhook(t *testing.T) {
	anyKey := readiness.InsecureVerifier()
	header, body := signedWebhook(t, time.Now())
	if s, err := receiveWebhook(anyKey, "whsec_b2xk "+webhookSecret+"\n", header, body); err != nil || s.Role != "web" {
		t.Fatalf("got %+v, %v", s, err)
	}
	refused := func(what string) func(*readiness.Statement, error) {
		return func(s *readiness.Statement, err error) {
			if s != nil || !errors.Is(err, readiness.ErrNotTrusted) {
				t.Errorf("%s gives %v", what, err)
			}
		}
	}
	refused("another secret")(receiveWebhook(anyKey, "whsec_b2xk", header, body))
	refused("an unknown node")(receiveWebhook(&readiness.Verifier{}, webhookSecret, header, body))
	refused("a changed body")(receiveWebhook(anyKey, webhookSecret, header, append(body, ' ')))
	refused("a huge body")(receiveWebhook(anyKey, webhookSecret, header, make([]byte, 2<<20)))
	for name := range header {
		lacking := header.Clone()
		lacking.Del(name)
		refused("no " + name)(receiveWebhook(anyKey, webhookSecret, lacking, body))
	}
	for _, off := range []time.Duration{-10 * time.Minute, 10 * time.Minute} {
		header, body := signedWebhook(t, time.Now().Add(off))
		refused("a timestamp that is off")(receiveWebhook(anyKey, webhookSecret, header, body))
	}
	for _, secret := range []string{"", "whsec_", "not base64!"} {
		if s, err := receiveWebhook(anyKey, secret, header, body); s != nil || err == nil {
			t.Errorf("the secret %q was taken", secret)
		}
	}
}

func FuzzVerifyWebhook(f *testing.F) {
	header, body := signedWebhook(f, time.Now())
	f.Add("msg_1", header.Get("Webhook-Timestamp"), header.Get("Webhook-Signature"), body)
	library, _ := standardwebhooks.NewWebhook(webhookSecret)
	f.Fuzz(func(t *testing.T, id, timestamp, signature string, body []byte) {
		header := http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {strings.Join(strings.Fields(signature), " ")}}
		if _, err := receiveWebhook(readiness.InsecureVerifier(), webhookSecret, header, body); err == nil && library.VerifyIgnoringTimestamp(body, header) != nil {
			t.Errorf("accepted what the library refuses: %v", header)
		}
	})
}
