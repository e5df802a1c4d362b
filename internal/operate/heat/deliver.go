package heat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
)

const (
	tryTimeout   = 30 * time.Second
	firstPause   = 500 * time.Millisecond
	longestPause = 5 * time.Second
	// A fault in Keystone also shows as a 403, so the first few are not believed.
	forbiddenTries = 4
)

// Rejection is an answer that another try would not change.
type Rejection struct {
	Status int
	hint   string
}

func (r *Rejection) Error() string {
	return fmt.Sprintf("Heat answered %d %s; %s", r.Status, http.StatusText(r.Status), r.hint)
}

type request struct {
	method, contentType, token string
	body                       map[string]string
	// invalid is the advice if Heat finds fault with the body.
	invalid string
}

// deliver calls next for the request of each try.
func (e *Endpoint) deliver(ctx context.Context, next func() request) error {
	var last error
	forbidden := 0
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := e.try(ctx, next())
		if err == nil {
			return nil
		}
		if rejection, ok := errors.AsType[*Rejection](err); ok {
			forbidden++
			if rejection.Status != http.StatusForbidden || forbidden == forbiddenTries {
				return err
			}
		}
		if ctx.Err() != nil {
			if last != nil { // it says more than a try that was cut short
				return last
			}
			return err
		}
		if e.Retrying != nil && (last == nil || last.Error() != err.Error()) {
			e.Retrying(err)
		}
		last = err
		if !sleep.For(ctx, pause/2+rand.N(pause/2)) {
			return last
		}
	}
}

func (e *Endpoint) try(ctx context.Context, r request) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	body, err := json.Marshal(r.body)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": nil, "Connection": {"close"}}
	if r.contentType != "" {
		header.Set("Content-Type", r.contentType)
	}
	if r.token != "" {
		header.Set("X-Auth-Token", r.token)
	}
	resp, err := e.Client.Open(ctx, r.method, e.URL, header, body)
	if err != nil {
		return fmt.Errorf("no answer from %w", err)
	}
	defer resp.Body.Close()
	return r.judge(resp)
}

// judge words an answer without quoting it: error pages repeat the signed URL.
func (r request) judge(resp *http.Response) error {
	status := resp.StatusCode
	switch {
	case status/100 == 2:
		return nil
	case status == http.StatusInternalServerError && r.method == http.MethodPut:
		// This is also how Heat's CloudFormation API refuses the wrong spelling.
		return fmt.Errorf("Heat answered 500 (%s)", r.invalid)
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return fmt.Errorf("Heat answered %d %s", status, http.StatusText(status))
	case r.body["unset_hook"] != "" && isHookNotSet(resp):
		return ErrHookNotSet
	case status/100 == 3:
		return &Rejection{status, "redirects are not followed, so pass the final URL"}
	case status == http.StatusBadRequest:
		return &Rejection{status, r.invalid}
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		if r.token != "" {
			return &Rejection{status, "the token is wrong or has expired"}
		}
		return &Rejection{status, "a token is missing, or the URL's signature is cut short or has expired"}
	}
	return &Rejection{status, "the stack may be gone, or the URL or --handle is wrong"}
}

func isHookNotSet(resp *http.Response) bool {
	var fault struct {
		Error struct{ Type string }
	}
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&fault) // only the native API names the type
	switch fault.Error.Type {
	case "InvalidBreakPointHook", "ResourceNotAvailable":
		return true
	}
	return fault.Error.Type == "" && resp.StatusCode == http.StatusBadRequest
}
