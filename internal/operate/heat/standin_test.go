package heat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/remote/netclient"
)

const (
	token     = "gAAAAA-s3cret"
	tokenURL  = "http://heat.test/v1/p/stacks/s/1/resources/handle/signal"
	cfnURL    = "http://heat.test/v1/waitcondition/arn%3Aopenstack%3Aheat%3A%3Ap%3Astacks/s/1/resources/handle?Signature=s3cret%2B%3D"
	awsURL    = "http://heat.test/v1/waitcondition/arn%3Aopenstack%3Aheat%3A%3Ap%3Astacks/s/1/resources/aws?Signature=s3cret%2B%3D"
	swiftURL  = "http://heat.test/v1/AUTH_p/1/s-handle?temp_url_sig=s3cret&temp_url_expires=1"
	pausedURL = "http://heat.test/v1/p/stacks/s/1/resources/server/signal"
)

// standIn stands in for Heat's two APIs and for Swift. Like them it fails open:
// what it cannot read is a success, and what it dislikes it may drop after a 200.
type standIn struct {
	// counted holds "STATUS reason" by id.
	counted map[string]string
	hook    string
	// faults are the statuses of the next answers. With 0, the request is
	// carried out and its answer is lost.
	faults   []int
	requests int
}

func (h *standIn) endpoint(t *testing.T, rawURL, token string) *Endpoint {
	t.Helper()
	u, err := ParseURL(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	return &Endpoint{URL: u, Token: token, Client: inMemory{h}}
}

type inMemory struct{ server http.RoundTripper }

func (m inMemory) Open(ctx context.Context, method string, u *url.URL, header http.Header, body []byte) (*http.Response, error) {
	request := httptest.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	request.Header = header
	response, err := m.server.RoundTrip(request)
	if err != nil {
		return nil, netclient.Failure(ctx, u.Host, err)
	}
	return response, nil
}

func (h *standIn) RoundTrip(r *http.Request) (*http.Response, error) {
	h.requests++
	w := httptest.NewRecorder()
	if len(h.faults) == 0 {
		h.serve(w, r)
		return w.Result(), nil
	}
	fault := h.faults[0]
	h.faults = h.faults[1:]
	if fault == 0 {
		h.serve(w, r)
		return nil, io.ErrUnexpectedEOF
	}
	w.Header().Set("Location", tokenURL)
	http.Error(w, "while serving "+r.URL.String(), fault)
	return w.Result(), nil
}

func (h *standIn) serve(w http.ResponseWriter, r *http.Request) {
	var raw []byte
	if r.Body != nil {
		raw, _ = io.ReadAll(r.Body)
	}
	body := map[string]any{}
	kind := cmp.Or(r.Header.Get("Content-Type"), "application/json")
	if r.ContentLength > 0 && kind == "application/json" && bytes.HasPrefix(raw, []byte("{")) {
		_ = json.Unmarshal(raw, &body)
	}
	native := strings.HasSuffix(r.URL.Path, "/signal")
	switch route := r.Method + " " + r.URL.String(); {
	case native && r.Header.Get("X-Auth-Token") != token:
		w.WriteHeader(http.StatusUnauthorized)
	case route == "POST "+tokenURL:
		h.countHeat(body)
	case route == "PUT "+cfnURL:
		if !h.countHeat(body) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	case route == "PUT "+swiftURL:
		h.fillIn(body)
		h.count(body, "status", "reason", "id")
		w.WriteHeader(http.StatusCreated)
	case route == "PUT "+awsURL:
		if r.Header.Get("Content-Type") != "" {
			w.WriteHeader(http.StatusForbidden)
		} else if !hasKeys(body, "Data", "Reason", "Status", "UniqueId") || !h.count(body, "Status", "Reason", "UniqueId") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	case route == "POST "+pausedURL:
		if body["unset_hook"] != h.hook {
			http.Error(w, `{"code":400,"error":{"type":"InvalidBreakPointHook"}}`, http.StatusBadRequest)
			return
		}
		h.hook = ""
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (h *standIn) fillIn(body map[string]any) {
	for key, value := range map[string]any{"status": "SUCCESS", "reason": "", "data": nil, "id": len(h.counted) + 1} {
		if _, ok := body[key]; !ok {
			body[key] = value
		}
	}
}

func (h *standIn) countHeat(body map[string]any) bool {
	h.fillIn(body)
	return hasKeys(body, "data", "id", "reason", "status") && h.count(body, "status", "reason", "id")
}

func hasKeys(body map[string]any, sorted ...string) bool {
	return slices.Equal(slices.Sorted(maps.Keys(body)), sorted)
}

func (h *standIn) count(body map[string]any, status, reason, id string) bool {
	if body[status] != "SUCCESS" && body[status] != "FAILURE" {
		return false
	}
	if h.counted == nil {
		h.counted = map[string]string{}
	}
	h.counted[fmt.Sprint(body[id])] = strings.TrimSpace(fmt.Sprint(body[status], " ", body[reason]))
	return true
}

func TestStandInFailsOpen(t *testing.T) {
	failure := `{"status":"FAILURE"}`
	for name, c := range map[string]struct {
		method, url, kind string
		body              io.Reader
		want              string
	}{
		"a proper failure":   {"POST", tokenURL, "", strings.NewReader(failure), "FAILURE"},
		"no status":          {"POST", tokenURL, "", strings.NewReader(`{}`), "SUCCESS"},
		"chunked":            {"POST", tokenURL, "", io.MultiReader(strings.NewReader(failure)), "SUCCESS"},
		"form-encoded":       {"POST", tokenURL, "application/x-www-form-urlencoded", strings.NewReader(failure), "SUCCESS"},
		"a space first":      {"POST", tokenURL, "", strings.NewReader(" " + failure), "SUCCESS"},
		"capitals for Swift": {"PUT", swiftURL, "", strings.NewReader(`{"Status":"FAILURE"}`), "SUCCESS"},
		"an extra key":       {"POST", tokenURL, "", strings.NewReader(`{"status":"FAILURE","role":"web"}`), ""},
		"lower case":         {"POST", tokenURL, "", strings.NewReader(`{"status":"success"}`), ""},
	} {
		r, _ := http.NewRequest(c.method, c.url, c.body)
		r.Header.Set("X-Auth-Token", token)
		r.Header.Set("Content-Type", c.kind)
		h, w := &standIn{}, httptest.NewRecorder()
		h.serve(w, r)
		if w.Code/100 != 2 || h.counted["1"] != c.want {
			t.Errorf("%s: status %d, counted %q; want a 2xx and %q", name, w.Code, h.counted, c.want)
		}
	}
}
