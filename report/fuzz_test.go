package report

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/remote/netclient"
)

func FuzzForemanRefusal(f *testing.F) {
	for _, body := range []string{
		`{"error":{"message":"SECRET","missing_permissions":["edit_params","SECRET"]}}`,
		`{"error":{"errors":{"name":["SECRET"]},"full_messages":["SECRET"]}}`,
		`{"message":"ERF42-9911 SECRET"}`, `{"error":"SECRET"}`, `<html>SECRET`,
	} {
		f.Add(422, []byte(body))
	}
	server := &foreman{url: &url.URL{Host: "foreman"}}
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		if message := server.refusal("write", netclient.Reply{Status: status, Body: body}).Error(); strings.Contains(message, "SECRET") || len(message) > 300 {
			t.Errorf("the message quotes the reply: %s", message)
		}
	})
}

func FuzzParseFacts(f *testing.F) {
	for _, facts := range []string{`{"os":{"name":"Debian","release":{"full":"12"}},"n":1e999}`, `{"os":{"name":1}}`, `null`, `[]`} {
		f.Add([]byte(facts))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := parseFacts(data)
		if err != nil {
			return
		}
		upload, err := json.Marshal(set.all)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := parseFacts(upload); err != nil || len(again.all) != len(set.all) {
			t.Errorf("%s was accepted, but would go up as %s: %v", data, upload, err)
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120", "")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, value, date string) {
		if d := retryAfter(http.Header{"Retry-After": {value}, "Date": {date}}, time.Now()); d < 0 || d > maxRetryAfter {
			t.Errorf("the pause is %s", d)
		}
	})
}
