package dropin

import (
	"encoding/json"
	"flag"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestJSONMeansTheSameAsTOML(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	key := rapid.OneOf(rapid.SampledFrom([]string{"role", "probe", "report", "a.b", "x]\n[y"}), rapid.StringN(1, -1, -1))
	var value *rapid.Generator[any]
	inner := rapid.Deferred(func() *rapid.Generator[any] { return value })
	table := rapid.MapOfN(key, inner, 0, 2)
	value = rapid.OneOf(rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.Just(1.5).AsAny(),
		rapid.SliceOfN(inner, 0, 2).AsAny(), table.AsAny())
	rapid.Check(t, func(t *rapid.T) {
		input, _ := json.Marshal(map[string]any{"role": table.Draw(t, "roles")})
		doc, err := Read(input, "a\n[comment]")
		if err != nil {
			t.Fatal(err)
		}
		if back, _ := json.Marshal(Parse(doc.bytes())); string(back) != string(input) {
			t.Fatalf("%s became\n%s\nwhich means %s", input, doc.toml, back)
		}
	})
}

func TestInputThatWouldLoseSomethingIsRefused(t *testing.T) {
	for input, want := range map[string]string{
		`{"a": {"b": null}}`:                 "a.b has no value",
		`{"a": {"b": ["x", null]}}`:          "a.b has no value",
		`{"a": {"b": {"$sensitive": null}}}`: "a.b has no value",
		`{"a": {"b": 1, "b": 2}}`:            "a.b is given twice",
		`{"a": "\ud800"}`:                    "a holds text that is not valid Unicode",
		"{\"a\": \"\xff\"}":                  "not UTF-8",
		"{\"a\": 1,\n\"b\": hunter2}":        "not valid JSON, from line 2",
		`{"a": 1} {"b": 2}`:                  "not valid JSON",
		`{"a": {`:                            "not valid JSON",
		`{"a":` + strings.Repeat("[", 99):    "nested deeper",
		" \n":                                "empty",
		strings.Repeat("#", MaxInput+1):      "over the limit",
	} {
		if _, err := Read([]byte(input), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", input, err, want)
		}
	}
}

func TestSavedJSONReadsLikeCleanJSON(t *testing.T) {
	clean, _ := Read([]byte(`{"a": "b"}`), "")
	if saved, err := Read([]byte("\ufeff\r\n{\"a\":\r\n \"b\"}\r\n"), ""); err != nil || !reflect.DeepEqual(saved, clean) {
		t.Errorf("got %+v, %v", saved, err)
	}
}

func TestMistakesQuoteNoSecret(t *testing.T) {
	doc, _ := Read([]byte(`{"agent": {"name": "n", "token": {"$sensitive": ["hun\"ter2"]}}}`), "")
	got := doc.redact("f:2: bad n\nf:3: bad \"hun\ng:1: saw \"hun\\\"ter2\"\nlisten hun\"ter2", "f")
	want := "f:2: bad n\nf:3: [agent] token is not valid; it holds a sensitive value, so the reason is not shown\ng:1: saw \"[redacted]\"\nlisten [redacted]"
	if got != want {
		t.Errorf("got\n%s", got)
	}
}
