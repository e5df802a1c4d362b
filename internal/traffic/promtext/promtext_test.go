package promtext

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func dump(r io.Reader) (string, error) {
	var all []string
	err := Scan(r, func(s *Sample) { all = append(all, fmt.Sprintf("%s%q=%v", s.Name, s.Labels, s.Value)) }, nil)
	return strings.Join(all, " "), err
}

func TestScan(t *testing.T) {
	for body, want := range map[string]string{
		"# HELP a b\n\na 1\n":                       "a[]=1",
		"\uFEFF a:b{} -1.5e3 1700000000000\r\n":     "a:b[]=-1500",
		"a {x = \"1\" , y=\"}#\",}\t+Inf\n":         `a[{"x" "1"} {"y" "}#"}]=+Inf`,
		`a{x="\\ \" \n \d"} NaN` + "\n":             `a[{"x" "\\ \" \n \\d"}]=NaN`,
		"a 1 1.5 # {trace=\"x\"} 2\n# EOF":          "a[]=1",
		`{"http.requests","code.x"="200"} 3` + "\n": `http.requests[{"code.x" "200"}]=3`,
		"a 1\nb 12":     "line 2 has no end",
		"a 1\n# HELP b": "line 2 has no end",
		"a{x=\"" + strings.Repeat("x", maxLine) + "": "line 1 is over the limit",
	} {
		got, err := dump(strings.NewReader(body))
		if err != nil && !strings.HasPrefix(err.Error(), want) || err == nil && got != want {
			t.Errorf("%.80q gave %s, %v; want %s", body, got, err, want)
		}
	}
	for _, line := range []string{"ok", "<html>", `{"status":"ok"}`, "a 1 2 3", "a one", "a-1", "a 0x1p2", "a{x=1} 1", `a{x="1" y="2"} 1`, `a{x="1} 1`, "{} 1", "404 1"} {
		if got, err := dump(strings.NewReader(line + "\n")); err == nil {
			t.Errorf("%s gave %s", line, got)
		}
	}
	if _, err := dump(io.MultiReader(strings.NewReader("a 1\nb"), iotest.ErrReader(io.ErrUnexpectedEOF))); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a broken stream gave %v", err)
	}
}

func TestIDs(t *testing.T) {
	seed, ids := maphash.MakeSeed(), map[uint64]int{}
	_ = Scan(strings.NewReader("a{x=\"1\",y=\"2\"} 1\na{y=\"2\",x=\"1\"} 1\na{x=\"2\",y=\"1\"} 1\nb{x=\"1\",y=\"2\"} 1\n"), func(s *Sample) { ids[s.ID(seed)]++ }, nil)
	if len(ids) != 3 {
		t.Errorf("three series have the ids %v", ids)
	}
}

func TestSelector(t *testing.T) {
	const body = "a{code=\"500\"} 1\na{code=\"200\",path=\"x\\ny\"} 2\na{code=\"5000\"} 4\nab{code=\"500\"} 8\n"
	for text, want := range map[string]string{
		"a": "7", ` a { code = '500', } `: "1", `a{code!="500"}`: "6", `a{code=~"5.."}`: "1", "a{code=~`5\\d+`}": "5", `a{code!~"2..|500"}`: "4",
		`a{path=""}`: "5", `a{path=~"x.y"}`: "2", `a{path="x\ny"}`: "2", `{__name__=~"ab?",code="500"}`: "9", `{"ab"}`: "8",
		"": "names no metric", `{code="500"}`: "names no metric", "a{code=500}": "must be in quotes", `a{code="5`: "no closing quote",
		`a{code=~"5\d"}`: "unknown escape", `a{code=~"("}`: "missing closing )", `a{code>"1"}`: "needs one of", `a{code="1"`: "closing }", "a / b": "no function",
	} {
		sel, err := ParseSelector(text)
		if err != nil {
			if len(want) == 1 || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v, want %s", text, err, want)
			}
			continue
		}
		sum := 0.0
		_ = Scan(strings.NewReader(body), func(s *Sample) {
			if sel.Matches(s) {
				sum += s.Value
			}
		}, nil)
		if fmt.Sprint(sum) != want {
			t.Errorf("%s gave %v, want %s", text, sum, want)
		}
	}
}

func TestSelectorTakesOtherSpellings(t *testing.T) {
	for _, c := range []struct {
		selector, line string
		want           bool
	}{
		{`a{le="1"}`, `a{le="1.0"}`, true},
		{`a{le="1.0"}`, `a{le="1"}`, true},
		{`a{le!="1"}`, `a{le="1.0"}`, false},
		{`a{le="1000000"}`, `a{le="1e+06"}`, true},
		{`a{le=~"0.5|1"}`, `a{le="1.0"}`, true},
		{`a{le="1"}`, `a{le="10"}`, false},
		{`a{quantile="0.90"}`, `a{quantile="0.9"}`, true},
		{`a{version="1"}`, `a{version="1.0"}`, false},
		{`a{"error.type"!=""}`, `a{error_type="500"}`, true},
		{`a{"error.type"!=""}`, `a{"error.type"="500"}`, true},
		{`a{"error.type"!=""}`, `a{errorstype="500"}`, false},
		{`{"http.server.é"}`, `http_server__`, true},
	} {
		sel, err := ParseSelector(c.selector)
		if err != nil {
			t.Fatal(err)
		}
		got := !c.want
		if err := Scan(strings.NewReader(c.line+" 1\n"), func(s *Sample) { got = sel.Matches(s) }, nil); err != nil || got != c.want {
			t.Errorf("%s on %s gave %t, %v", c.selector, c.line, got, err)
		}
	}
}

// What Scan accepts reads the same a byte at a time, and once written out again.
func FuzzScan(f *testing.F) {
	f.Add("# TYPE a counter\na{x=\"\\\\ \\\" \\n\",} 1 2\n{\"b.c\"} NaN\n")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	f.Fuzz(func(t *testing.T, body string) {
		want, err := dump(strings.NewReader(body))
		if err != nil {
			return
		}
		var again strings.Builder
		_ = Scan(iotest.OneByteReader(strings.NewReader(body)), func(s *Sample) {
			fmt.Fprintf(&again, `{"%s"`, quote(string(s.Name)))
			for _, l := range s.Labels {
				fmt.Fprintf(&again, `,"%s"="%s"`, quote(string(l.Name)), quote(string(l.Value)))
			}
			fmt.Fprintln(&again, "}", s.Value)
		}, nil)
		if got, err := dump(strings.NewReader(again.String())); got != want || err != nil {
			t.Errorf("%s became %s, %v", want, got, err)
		}
	})
}

func FuzzSelector(f *testing.F) {
	f.Add(`a{b=~"5..",c!='\n',"d.e"="",}`)
	f.Fuzz(func(t *testing.T, text string) {
		if sel, err := ParseSelector(text); err == nil && sel.Matches(&Sample{}) {
			t.Errorf("%s matches a series without a name", text)
		}
	})
}
