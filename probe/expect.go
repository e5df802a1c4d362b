package probe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/names"
	"github.com/readyd/readyd/readiness"
)

const (
	deploymentVariable = "${deployment}"
	maxReply           = 1 << 20
	maxCaptured        = 256
)

func usesDeployment(s string) bool { return strings.Contains(s, deploymentVariable) }

func withDeployment(s, id string) string { return strings.ReplaceAll(s, deploymentVariable, id) }

func noDeploymentYet() Result {
	return Unknown("it uses ${deployment}, and no deployment has begun")
}

// expandSecret passes if the secret can be read, and any ${deployment} in it replaced.
func expandSecret(secret config.Secret, deployment string) (string, Result) {
	value, err := secret.Value()
	switch {
	case err != nil:
		return "", Unknown("%v", err)
	case deployment == "" && usesDeployment(value):
		return "", noDeploymentYet()
	}
	return withDeployment(value, deployment), Pass()
}

// pattern is a regexp in which ${deployment} stands for the id as literal text.
type pattern struct {
	source     string
	deployment string // the one that compiled is for
	compiled   *regexp.Regexp
}

// readPattern returns nil if the key is not set.
func readPattern(t *Keys, key string) *pattern {
	t.Expands(key)
	p := &pattern{source: t.String(key, ""), deployment: "ID"}
	if !t.Has(key) {
		return nil
	}
	t.Require(key) // an empty regexp matches anything
	var err error
	if p.compiled, err = p.compile(p.deployment); err != nil {
		t.Errorf(key, `%s is not a valid regexp: %s; put \ before a character that is meant literally`,
			key, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return p
}

func (p *pattern) compile(deployment string) (*regexp.Regexp, error) {
	return regexp.Compile(withDeployment(p.source, "(?:"+regexp.QuoteMeta(deployment)+")"))
}

// bind readies the pattern for one deployment, and passes if it can be used.
func (p *pattern) bind(deployment string) Result {
	if p == nil || deployment == p.deployment || !usesDeployment(p.source) {
		return Pass()
	}
	if deployment == "" {
		return noDeploymentYet()
	}
	compiled, err := p.compile(deployment)
	if err != nil {
		return Unknown("%s is not a valid regexp with this deployment id", p.source)
	}
	p.deployment, p.compiled = deployment, compiled
	return Pass()
}

// matches lets $ match before a last line end too, as it does in most tools.
func (p *pattern) matches(text []byte) bool {
	if p.compiled.Match(text) {
		return true
	}
	line, ended := bytes.CutSuffix(text, []byte("\n"))
	return ended && p.compiled.Match(bytes.TrimSuffix(line, []byte("\r")))
}

func (p *pattern) String() string { return "'" + withDeployment(p.source, p.deployment) + "'" }

// expectation holds the keys expect, json and capture.
type expectation struct {
	pattern  *pattern
	fields   []jsonField
	captures []jsonCapture
}

type jsonField struct {
	path string
	want any // string, int64, float64 or bool
}

type jsonCapture struct{ name, path string }

func readExpectation(t *Keys) expectation {
	e := expectation{pattern: readPattern(t, "expect")}
	t.Expands("json")
	fields := t.Map("json")
	if fields != nil && len(fields) == 0 {
		t.Errorf("json", `json is empty, so it would check nothing; write json = { status = "ok" }, or remove it`)
	}
	for _, path := range slices.Sorted(maps.Keys(fields)) {
		if f, ok := fields[path].(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) || path == "" {
			t.Errorf("json", `json needs paths and values that JSON can hold, as in json = { "build.ok" = true }`)
		}
		e.fields = append(e.fields, jsonField{path, fields[path]})
	}
	captures := t.Map("capture")
	for _, name := range slices.Sorted(maps.Keys(captures)) {
		path, _ := captures[name].(string)
		if err := names.Check(name); err != nil {
			t.Errorf("capture", "capture: %v", err)
		} else if path == "" {
			t.Errorf("capture", `capture.%s must be a JSON path, as in "build.version"`, name)
		}
		e.captures = append(e.captures, jsonCapture{name, path})
	}
	return e
}

func (e *expectation) isSet() bool { return e.pattern != nil || e.needsJSON() }

func (e *expectation) needsJSON() bool { return len(e.fields)+len(e.captures) > 0 }

// bind must pass before judge is called.
func (e *expectation) bind(deployment string) Result {
	for _, f := range e.fields {
		if want, _ := f.want.(string); deployment == "" && usesDeployment(want) {
			return noDeploymentYet()
		}
	}
	return e.pattern.bind(deployment)
}

// judge looks at a complete reply, which causes call what.
func (e *expectation) judge(what string, reply []byte, deployment string) Result {
	r := Pass()
	if e.needsJSON() {
		r = e.judgeJSON(what, bytes.TrimPrefix(reply, []byte("\uFEFF")), deployment)
	}
	if r.Outcome == readiness.Pass && e.pattern != nil && !e.pattern.matches(reply) {
		r.Outcome, r.Cause, r.clearNo = readiness.Fail, fmt.Sprintf("%s does not match %s", what, e.pattern), true
	}
	return r
}

func (e *expectation) judgeJSON(what string, reply []byte, deployment string) Result {
	// gjson finds paths in broken JSON too, and its own check has no limit on depth.
	if !json.Valid(reply) {
		return Fail("%s is not valid JSON", what)
	}
	if repeatsAKey(reply) {
		// gjson takes the first, and most other readers the last.
		return Fail("%s has a key twice in one JSON object, so its meaning is not clear", what)
	}
	// Values are kept on a mismatch too: they show which build answered.
	values, r := e.capture(what, reply)
	for _, f := range e.fields {
		if problem := f.compare(gjson.GetBytes(reply, f.path), deployment); problem != "" {
			r = No("%s in %s %s", f.path, what, problem)
			break
		}
	}
	r.Values = values
	return r
}

// repeatsAKey reports whether any object in valid JSON has two members of one name.
func repeatsAKey(document []byte) bool {
	type member struct {
		object int // where it opens
		key    string
	}
	s, seen := string(document), map[member]bool{}
	var open []int
	var quoted string // the latest string
	for i := 0; i < len(s); i++ {
		switch start := i; s[i] {
		case '{':
			open = append(open, i)
		case '}':
			open = open[:len(open)-1]
		case '"':
			for i++; s[i] != '"'; i++ {
				if s[i] == '\\' {
					i++
				}
			}
			quoted = s[start : i+1]
		case ':':
			m := member{open[len(open)-1], gjson.Parse(quoted).Str}
			if seen[m] {
				return true
			}
			seen[m] = true
		}
	}
	return false
}

func (e *expectation) capture(what string, reply []byte) (values map[string]string, r Result) {
	r = Pass()
	for _, c := range e.captures {
		got := gjson.GetBytes(reply, c.path)
		value := got.Str
		if got.Type != gjson.String {
			value = got.Raw
		}
		switch {
		case got.Type == gjson.Null:
			r = Fail("%s has no %s to capture", what, c.path)
		case len(value) > maxCaptured:
			r = Fail("%s in %s is over the limit of %d bytes for a captured value", c.path, what, maxCaptured)
		case values == nil:
			values = map[string]string{c.name: value}
		default:
			values[c.name] = value
		}
	}
	return values, r
}

// compare says how got differs from the wanted value, or returns "". Types must
// agree, except that a deployment id may be spelt as a number.
func (f jsonField) compare(got gjson.Result, deployment string) string {
	var same bool
	var kind, shown string
	switch want := f.want.(type) {
	case string:
		text := withDeployment(want, deployment)
		same = got.Type == gjson.String && got.Str == text || got.Type == gjson.Number && usesDeployment(want) && got.Raw == text
		kind, shown = "text", strconv.Quote(text)
	case bool:
		same = got.IsBool() && got.Bool() == want
		kind, shown = "true or false", strconv.FormatBool(want)
	default:
		kind, shown = "a number", fmt.Sprint(want)
		same = got.Type == gjson.Number && sameNumber(got.Raw, shown)
	}
	switch {
	case same:
		return ""
	case !got.Exists():
		return "is missing"
	case jsonKind(got) != kind:
		return fmt.Sprintf("is %s, not %s", jsonKind(got), shown)
	}
	return "is not " + shown
}

func jsonKind(v gjson.Result) string {
	switch v.Type {
	case gjson.String:
		return "text"
	case gjson.Number:
		return "a number"
	case gjson.True, gjson.False:
		return "true or false"
	case gjson.Null:
		return "null"
	}
	return "a list or object"
}

// sameNumber compares decimals without rounding them, which would make
// neighbouring 64-bit ids equal.
func sameNumber(got, want string) bool {
	if got == want {
		return true
	}
	// No wanted number needs this many digits, and they are slow to work out.
	if _, exponent, _ := strings.Cut(strings.ToLower(got), "e"); len(got) > 400 || len(exponent) > 4 {
		return false
	}
	a, okA := new(big.Rat).SetString(got)
	b, okB := new(big.Rat).SetString(want)
	return okA && okB && a.Cmp(b) == 0
}
