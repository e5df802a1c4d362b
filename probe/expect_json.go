package probe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/readyd/readyd/internal/base/names"
)

const maxCaptured = 256

// jsonField is a path that must hold one of some values.
type jsonField struct {
	path  string
	anyOf []any // jsonText, int64, float64 or bool
}

// jsonText may equal a number that is spelt the same, if it holds the deployment's id.
type jsonText struct {
	*Text
	holdsID bool
}

// jsonBound is a path of json_min or json_max.
type jsonBound struct {
	path, limit string
	beyond      int // -1 for a minimum, and 1 for a maximum
}

type jsonCapture struct{ name, path string }

func isFinite(v any) bool {
	f, _ := v.(float64)
	return !math.IsNaN(f) && !math.IsInf(f, 0)
}

func readJSONFields(k *Keys) (fields []jsonField) {
	k.Expands("json")
	all := k.MapWithLists("json")
	if all != nil && len(all) == 0 {
		k.Errorf("json", `json is empty, so it would check nothing; write json = { status = "ok" }, or remove it`)
	}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		wanted, isList := all[path].([]any)
		if !isList {
			wanted = []any{all[path]}
		}
		field := jsonField{path: path}
		for _, want := range wanted {
			if !isFinite(want) || path == "" {
				k.Errorf("json", `json needs paths and values that JSON can hold, as in json = { "build.ok" = true }`)
			}
			if s, ok := want.(string); ok {
				want = jsonText{k.template(s), usesDeployment(s)}
			}
			field.anyOf = append(field.anyOf, want)
		}
		fields = append(fields, field)
	}
	return fields
}

func readJSONBounds(k *Keys) (bounds []jsonBound) {
	for i, key := range []string{"json_min", "json_max"} {
		all := k.Map(key)
		if all != nil && len(all) == 0 {
			k.Errorf(key, `%s is empty, so it would check nothing; write %[1]s = { "pool.size" = 4 }, or remove it`, key)
		}
		for _, path := range slices.Sorted(maps.Keys(all)) {
			bound := jsonBound{path, fmt.Sprint(all[path]), 2*i - 1}
			if _, ok := compareNumbers(bound.limit, "0"); !ok || path == "" || gjson.Parse(bound.limit).Type != gjson.Number {
				k.Errorf(key, `%s needs paths and numbers, as in %[1]s = { "pool.size" = 4 }`, key)
			}
			for _, least := range bounds {
				if order, _ := compareNumbers(least.limit, bound.limit); least.path == path && order > 0 {
					k.Errorf(key, "json_max is below json_min for %s, so nothing could pass", path)
				}
			}
			bounds = append(bounds, bound)
		}
	}
	return bounds
}

func readJSONCaptures(k *Keys) (captures []jsonCapture) {
	all := k.Map("capture")
	for _, name := range slices.Sorted(maps.Keys(all)) {
		path, _ := all[name].(string)
		if err := names.Check(name); err != nil {
			k.Errorf("capture", "capture: %v", err)
		} else if path == "" {
			k.Errorf("capture", `capture.%s must be a JSON path, as in "build.version"`, name)
		}
		captures = append(captures, jsonCapture{name, path})
	}
	return captures
}

func (e *expectation) judgeJSON(what string, reply []byte) Result {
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
		if problem := f.compare(gjson.GetBytes(reply, f.path)); problem != "" {
			r = No("%s in %s %s", f.path, what, problem)
			break
		}
	}
	for _, b := range e.bounds {
		if r.Cause == "" {
			r = b.judge(what, gjson.GetBytes(reply, b.path))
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
		case e.secrets.Reveals(value):
			// Masked, two different values would agree.
			r = Unknown("%s in %s holds a secret, and a captured value is published; capture another", c.path, what)
		case values == nil:
			values = map[string]string{c.name: value}
		default:
			values[c.name] = value
		}
	}
	return values, r
}

// compare says how got differs from every wanted value, or returns "". Types must
// agree, except that a deployment id may be spelt as a number.
func (f jsonField) compare(got gjson.Result) string {
	var kinds, shown []string
	for _, want := range f.anyOf {
		var same bool
		switch want := want.(type) {
		case jsonText:
			same = got.Type == gjson.String && got.Str == want.Value() || got.Type == gjson.Number && want.holdsID && got.Raw == want.Value()
			kinds, shown = append(kinds, "text"), append(shown, strconv.Quote(want.Value()))
		case bool:
			same = got.IsBool() && got.Bool() == want
			kinds, shown = append(kinds, "true or false"), append(shown, strconv.FormatBool(want))
		default:
			order, ok := compareNumbers(got.Raw, fmt.Sprint(want))
			same = got.Type == gjson.Number && ok && order == 0
			kinds, shown = append(kinds, "a number"), append(shown, fmt.Sprint(want))
		}
		if same {
			return ""
		}
	}
	switch {
	case !got.Exists():
		return "is missing"
	case !slices.Contains(kinds, jsonKind(got)):
		return fmt.Sprintf("is %s, not %s", jsonKind(got), strings.Join(shown, " or "))
	}
	return "is not " + strings.Join(shown, " or ")
}

func (b jsonBound) judge(what string, got gjson.Result) Result {
	order, ok := compareNumbers(got.Raw, b.limit)
	switch {
	case !got.Exists():
		return Fail("%s in %s is missing", b.path, what)
	case got.Type != gjson.Number:
		return Fail("%s in %s is %s, not a number", b.path, what, jsonKind(got))
	case !ok:
		return Fail("%s in %s has too many digits to compare", b.path, what)
	case order != b.beyond:
		return Pass()
	case order < 0:
		return No("%s in %s is below the minimum of %s", b.path, what, b.limit)
	}
	return No("%s in %s is above the maximum of %s", b.path, what, b.limit)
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

// compareNumbers compares decimals without rounding them, which would make
// neighbouring 64-bit ids equal.
func compareNumbers(got, want string) (order int, ok bool) {
	a, errA := strconv.ParseInt(got, 10, 64)
	b, errB := strconv.ParseInt(want, 10, 64)
	if errA == nil && errB == nil {
		return cmp.Compare(a, b), true
	}
	// No wanted number needs this many digits, and they are slow to work out.
	if _, exponent, _ := strings.Cut(strings.ToLower(got), "e"); len(got) > 400 || len(exponent) > 4 {
		return 0, false
	}
	x, okX := new(big.Rat).SetString(got)
	y, okY := new(big.Rat).SetString(want)
	if !okX || !okY {
		return 0, false
	}
	return x.Cmp(y), true
}
