package heat

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func send(t *testing.T, e *Endpoint, handle string, s Signal) error {
	t.Helper()
	h, err := e.Handle(handle)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	_, err = e.Send(ctx, h, s, func() Signal { return s })
	return err
}

func TestEveryHandleCountsWhatWasMeant(t *testing.T) {
	for _, c := range []struct{ url, token, handle string }{
		{tokenURL, token, ""}, {tokenURL, token, "Token"},
		{cfnURL, "", ""}, {cfnURL, "", "signed"}, {cfnURL, token, ""},
		{swiftURL, "", ""}, {swiftURL, token, ""},
		{awsURL, "", "aws"},
	} {
		h := &standIn{}
		e := h.endpoint(t, c.url, c.token)
		err := errors.Join(
			send(t, e, c.handle, Signal{Success: true, ID: "a", Reason: "fine"}),
			send(t, e, c.handle, Signal{ID: "b", Reason: "\"broken\"\x00\xff"}),
		)
		if err != nil || len(h.counted) != 2 || h.counted["a"] != "SUCCESS fine" || !strings.HasPrefix(h.counted["b"], `FAILURE "broken"`) {
			t.Errorf("%v: counted %q, error %v", c, h.counted, err)
		}
	}
}

func TestNoChoiceOfHandleTurnsAFailureIntoASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, url := range []string{tokenURL, cfnURL, swiftURL, awsURL} {
			for _, handle := range []string{"", "token", "signed", "aws"} {
				for _, token := range []string{"", token} {
					h := &standIn{}
					err := send(t, h.endpoint(t, url, token), handle, Signal{ID: "a"})
					delivered := maps.Equal(h.counted, map[string]string{"a": "FAILURE"})
					if err == nil && !delivered || err != nil && len(h.counted) > 0 {
						t.Errorf("%s as %q: counted %q, error %v", url, handle, h.counted, err)
					}
				}
			}
		}
	})
}

func TestRetries(t *testing.T) {
	for name, c := range map[string]struct {
		faults   []int
		requests int
		want     string // in the error
	}{
		"a lost answer counts once": {[]int{0, 0}, 3, ""},
		"an outage":                 {[]int{503, 500, 429, 408, 502}, 6, ""},
		"a passing 403":             {[]int{403, 403, 503, 403}, 5, ""},
		"a lasting 403":             {slices.Repeat([]int{403}, 9), 4, "has expired"},
		"a 401":                     {[]int{401}, 1, "401"},
		"a 400":                     {[]int{400}, 1, "--handle aws"},
		"the wrong spelling":        {slices.Repeat([]int{500}, 999), 0, "--handle aws"},
		"a 404":                     {[]int{404}, 1, "the stack may be gone"},
		"a redirect":                {[]int{302}, 1, "redirects are not followed"},
		"an outage without end":     {slices.Repeat([]int{503}, 999), 0, "503"},
		"silence without end":       {slices.Repeat([]int{0}, 999), 0, "no answer from heat.test"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := &standIn{faults: c.faults}
				e, said := h.endpoint(t, cfnURL, token), ""
				e.Retrying = func(err error) { said += err.Error() }
				err := send(t, e, "", Signal{Success: true, ID: "a"})
				if err != nil {
					said += err.Error()
				}
				switch {
				case c.want == "" && (err != nil || len(h.counted) != 1):
					t.Errorf("counted %q, error %v", h.counted, err)
				case c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want)):
					t.Errorf("error %v, want %q", err, c.want)
				case c.requests > 0 && h.requests != c.requests, h.requests > 60:
					t.Errorf("%d requests, want %d", h.requests, c.requests)
				case strings.Contains(said, "s3cret"):
					t.Errorf("a secret is in %q", said)
				}
			})
		})
	}
}

func TestARoleThatFailsDuringAnOutageIsNoSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, looks := &standIn{faults: []int{503, 503, 503}}, 0
		sent, err := h.endpoint(t, cfnURL, "").Send(t.Context(), Signed, Signal{Success: true, ID: "a"}, func() Signal {
			looks++
			return Signal{Success: looks != 2, ID: "a"} // a FAILURE may have arrived, so it stands
		})
		if err != nil || sent.Success || !maps.Equal(h.counted, map[string]string{"a": "FAILURE"}) {
			t.Errorf("sent %+v, counted %q, error %v", sent, h.counted, err)
		}
	})
}

func TestUnsetHookWaitsForThePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &standIn{}
		e := h.endpoint(t, pausedURL, token)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		e.Retrying = func(error) { h.hook = "pre-update" }
		if err := e.UnsetHook(ctx, "pre-update"); err != nil || h.hook != "" || h.requests != 2 {
			t.Errorf("hook %q after %d requests, error %v", h.hook, h.requests, err)
		}
		e.Retrying = nil
		if err := e.UnsetHook(ctx, "pre-update"); !errors.Is(err, ErrHookNotSet) {
			t.Errorf("clearing it again: %v", err)
		}
	})
}
