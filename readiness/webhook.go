package readiness

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// webhookTolerance is how far a webhook's timestamp may be from the receiver's clock.
const webhookTolerance = 5 * time.Minute

// VerifyWebhook reads a request from a webhook report. It checks the Standard
// Webhooks headers against the report's secret, and then the statement as
// [Verifier.Verify] does. Several secrets may be given, separated by white space.
//
// The secret shows only that the sender is one of those who share it; the
// statement's signature tells which node. A receiver still needs
// [Statement.Check], and keeps the highest sequence of each node and role.
func (v *Verifier) VerifyWebhook(r *http.Request, secret string) (*Statement, error) {
	var keys [][]byte
	for text := range strings.FieldsSeq(secret) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(text, "whsec_"))
		if err != nil || len(key) == 0 {
			return nil, errors.New(`the webhook's secret must be "whsec_" and then base64`)
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, errors.New("the webhook's secret is empty")
	}
	id, timestamp := r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp")
	seconds, err := strconv.ParseUint(timestamp, 10, 40)
	if id == "" || err != nil || r.Body == nil {
		return nil, distrust("the request lacks a webhook-id, a webhook-timestamp or a body")
	}
	if time.Since(time.Unix(int64(seconds), 0)).Abs() > webhookTolerance {
		return nil, distrust("the webhook's timestamp is over five minutes off; is it a replay, or are the clocks out of step?")
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxStatement+1))
	if err != nil {
		return nil, refuse(ErrNoAnswer, "the webhook's body was cut short")
	}
	if len(body) > maxStatement {
		return nil, distrust("the statement is over the limit of 1 MiB")
	}
	given := strings.Fields(r.Header.Get("Webhook-Signature"))
	for _, key := range keys {
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
		want := []byte("v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		if slices.ContainsFunc(given, func(signature string) bool { return hmac.Equal([]byte(signature), want) }) {
			return v.Verify(body)
		}
	}
	return nil, distrust("the webhook's signature does not match the secret")
}
