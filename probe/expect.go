package probe

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

const maxReply = 1 << 20

// expectation holds the keys that judge a whole reply: expect, forbid, json,
// json_min, json_max and capture.
type expectation struct {
	expect, forbid []*Pattern
	fields         []jsonField
	bounds         []jsonBound
	captures       []jsonCapture
	secrets        *config.Masker
}

func readExpectation(k *Keys) expectation {
	return expectation{
		expect:   k.patterns("expect"),
		forbid:   k.patterns("forbid"),
		fields:   readJSONFields(k),
		bounds:   readJSONBounds(k),
		captures: readJSONCaptures(k),
		secrets:  k.Masker(),
	}
}

func (e *expectation) isSet() bool { return len(e.expect)+len(e.forbid) > 0 || e.needsJSON() }

// onlyForbids reports whether an empty reply would pass a check of it.
func (e *expectation) onlyForbids() bool {
	return len(e.forbid) > 0 && len(e.expect) == 0 && !e.needsJSON()
}

func (e *expectation) needsJSON() bool { return len(e.fields)+len(e.bounds)+len(e.captures) > 0 }

// judge looks at a complete reply, which causes call what.
func (e *expectation) judge(what string, reply []byte) Result {
	reply = asText(reply)
	parsed := Pass()
	if e.needsJSON() {
		parsed = e.judgeJSON(what, reply)
		if parsed.Outcome != readiness.Pass {
			return parsed
		}
	}
	r := e.judgeText(what, reply)
	r.Values = parsed.Values
	return r
}

func (e *expectation) judgeText(what string, reply []byte) Result {
	for _, pattern := range e.forbid {
		if pattern.Match(reply) {
			return No("%s matches %s, which is forbidden", what, pattern)
		}
	}
	for _, pattern := range e.expect {
		switch {
		case pattern.Match(reply):
		case pattern.canRead(reply):
			return No("%s does not match %s", what, pattern)
		default:
			return Fail("%s does not match %s, and is not UTF-8 text", what, pattern)
		}
	}
	for _, pattern := range e.forbid {
		if !pattern.canRead(reply) {
			return Fail("%s is not UTF-8 text, so forbid cannot be checked", what)
		}
	}
	return Pass()
}

func hasByteOrderMark(reply []byte) bool {
	return bytes.HasPrefix(reply, []byte("\uFEFF")) || bytes.HasPrefix(reply, []byte("\xff\xfe")) || bytes.HasPrefix(reply, []byte("\xfe\xff"))
}

// asText heeds a byte order mark, and drops it.
func asText(reply []byte) []byte {
	if rest, isUTF8 := bytes.CutPrefix(reply, []byte("\uFEFF")); isUTF8 || !hasByteOrderMark(reply) {
		return rest
	}
	return []byte(text.Decode(reply))
}

// canRead reports whether finding no match in a reply means anything. It does not
// in compressed data or UTF-16, nor in Latin-1 for a regexp that goes beyond ASCII.
func (p *Pattern) canRead(reply []byte) bool {
	if bytes.IndexByte(reply, 0) >= 0 {
		return false
	}
	if utf8.Valid(reply) {
		return true
	}
	hasControls := bytes.ContainsFunc(reply, func(r rune) bool { return r < '\t' || '\r' < r && r < '\x1b' })
	return !hasControls && utf8.RuneCountInString(p.source) == len(p.source) && !p.namesAHighByte()
}

// namesAHighByte reports whether the regexp has an escape such as \x81, which
// stands for a character, and never matches that byte.
func (p *Pattern) namesAHighByte() bool {
	return regexp.MustCompile(`(^|[^\\])(\\\\)*\\(x\{?[89a-fA-F][0-9a-fA-F]|[23][0-7][0-7])`).MatchString(p.source)
}
