package probe

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/readyd/readyd/readiness"
)

// wanting expects a value at the path a, in the deployment 1.10.
func wanting(want any) *expectation {
	if s, ok := want.(string); ok {
		want = jsonText{&Text{withDeployment(s, "1.10")}, usesDeployment(s)}
	}
	return &expectation{fields: []jsonField{{"a", []any{want}}}}
}

func TestJSONIsComparedExactly(t *testing.T) {
	for _, c := range []struct {
		reply string
		want  any
		cause string // "" to pass
	}{
		{`{"a":"ok"}`, "ok", ""},
		{"\uFEFF" + `{"a":"\u006fk"}` + "\n", "ok", ""},
		{`{"a":"OK"}`, "ok", `a in the body is not "ok"`},
		{`{"a":"okay"}`, "ok", "is not"},
		{`{"a":["ok"]}`, "ok", "is a list or object"},
		{`{"b":"ok"}`, "", "is missing"},
		{`{"a":null}`, "", "is null"},
		{`{"a":"true"}`, true, "is text, not true"},
		{`{"a":1}`, true, "is a number"},
		{`{"a":0}`, false, "is a number"},
		{`{}`, false, "is missing"},
		{`{"a":false}`, false, ""},
		{`{"a":"3"}`, int64(3), "is text"},
		{`{"a":3}`, "3", "is a number"},
		{`{"a":3.0}`, int64(3), ""},
		{`{"a":3.5}`, int64(3), "is not 3"},
		{`{"a":1e-1}`, 0.1, ""},
		{`{"a":1e-99999999}`, int64(0), "is not 0"},
		{`{"a":9007199254740993}`, int64(9007199254740992), "is not"},
		{`{"a":"v1.10"}`, "v${deployment}", ""},
		{`{"a":1.10}`, "${deployment}", ""},
		{`{"a":1.1}`, "${deployment}", `not "1.10"`},
		{`{"a":"ok","a":"down"}`, "ok", "a key twice"},
		{`{"a":"ok","b":{},"\u0061" :"down"}`, "ok", "a key twice"},
		{`{"b":[{"a":1},{"a":"\\"}],"c":"\"a\":}","a":"ok"}`, "ok", ""},
		{`{"a":"ok"`, "ok", "not valid JSON"},
		{`{"a":"ok"}{"a":"down"}`, "ok", "not valid JSON"},
		{`<p>{"a":"ok"}</p>`, "ok", "not valid JSON"},
		{``, "", "not valid JSON"},
		{strings.Repeat("[", maxReply), "ok", "not valid JSON"},
	} {
		r := wanting(c.want).judge("the body", []byte(c.reply))
		if (r.Outcome == readiness.Pass) != (c.cause == "") || !strings.Contains(r.Cause, c.cause) {
			t.Errorf("%.40s against %#v gave %s (%s), want %q", c.reply, c.want, r.Outcome, r.Cause, c.cause)
		}
	}
}

func TestDeploymentIsLiteralInARegexp(t *testing.T) {
	p := &Pattern{source: `^v${deployment}$`}
	for _, c := range []struct {
		deployment, reply string
		want              bool
	}{
		{"1.4+2", "v1.4+2", true},
		{"1.4+2", "v1.4+2\r\n", true},
		{"1.4+2", "v1x442", false},
		{"1.4+2", "v1.4+2\nerror\n", false},
		{"1.4", "v1.4+2", false},
		{"1.4", "v1.4", true},
	} {
		if p.compile(c.deployment) != nil || p.Match([]byte(c.reply)) != c.want {
			t.Errorf("%+v went the other way", c)
		}
	}
}

// FuzzJSONField checks that nothing passes unless encoding/json finds the same value.
func FuzzJSONField(f *testing.F) {
	f.Add(`{"a":"ok"}`, "ok")
	f.Add(`{"b":{"a":"ok"},"\u0061":"\n"}`, "\n")
	f.Add(`{"a":"ok","a":"down"}`, "ok")
	f.Fuzz(func(t *testing.T, reply, want string) {
		// encoding/json rewrites bytes that are not UTF-8.
		if usesDeployment(want) || !utf8.ValidString(want) || wanting(want).judge("", []byte(reply)).Outcome != readiness.Pass {
			return
		}
		var got map[string]any
		decoder := json.NewDecoder(strings.NewReader(string(asText([]byte(reply)))))
		decoder.UseNumber()
		if err := decoder.Decode(&got); err != nil || got["a"] != want {
			t.Errorf("passed, but a is %#v (%v)", got["a"], err)
		}
	})
}

func TestAForbiddenLineIsFoundWhateverEndsIt(t *testing.T) {
	for _, content := range []string{"a\ndebug = on\nb\n", "a\r\ndebug = on\r\nb\r\n"} {
		path := saveFile(t, filepath.Join(t.TempDir(), "shop.ini"), content)
		newSubject(t, "type = 'file'", keyIs("path", path), "forbid = '^debug = on$'").gives(t, readiness.Fail, "forbidden")
		newSubject(t, "type = 'file'", keyIs("path", path), "expect = '^debug = on$'").passes(t)
		newSubject(t, "type = 'exec'", keyIs("command", "cat "+path), "forbid = '(?m)^debug = on$'").gives(t, readiness.Fail, "forbidden")
	}
}
