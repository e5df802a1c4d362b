package probe

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/readyd/readyd/readiness"
)

func TestExpectVersionBindsOnceThePageHasNamedADeployment(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"version": "1.4.1"}`)
	}))
	defer server.Close()
	s := newSubject(t, "type = 'http'", keyIs("url", server.URL), keyIs("expect_version", `"version": "${deployment}"`))
	for _, id := range []string{"", "7.0.0", "1.4"} {
		s.in.Deployment = id
		if r := s.passes(t); r.Figure.Of != "" {
			t.Errorf("the page is said to name %q", id)
		}
	}
	s.in = Input{Deployment: "1.4.1", Span: Span{Stage: Sliding}}
	good := s.passes(t)

	for name, c := range map[string]struct {
		in   Input
		want readiness.Result
	}{
		"the next version":        {Input{Deployment: "1.4.2"}, readiness.Fail},
		"a longer one":            {Input{Deployment: "1.4.10"}, readiness.Fail},
		"the same again":          {Input{Deployment: "1.4.1"}, readiness.Pass},
		"named after the time":    {Input{Deployment: "20261231-030105"}, readiness.Pass},
		"accepted":                {Input{Deployment: "1.4.2", Accept: []string{"restart"}}, readiness.Pass},
		"upgraded by other means": {Input{Deployment: "1.4.0", Span: Span{Memo: good.Memo}}, readiness.Pass},
	} {
		t.Run(name, func(t *testing.T) {
			s.in = c.in
			s.in.LastGood = good.Figure
			s.gives(t, c.want, "")
		})
	}
}

func TestMistakesInExpectVersion(t *testing.T) {
	for keys, want := range map[string]string{
		"expect_version = '1.4'":                            "with ${deployment} in it",
		"expect_version = '(${deployment}'":                 "must be a regexp",
		"expect_version = '${deployment}'\nmax_time = '1s'": "a probe each",
		"expect_version = '${deployment}'\nnegate = true":   "no meaning",
		"expect_version = '${deployment}'\nmethod = 'HEAD'": "no body",
	} {
		if _, err := loadKeys(t, NewHost(), "type = 'http'\nurl = 'http://a'\n"+keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", keys, err, want)
		}
	}
}
