package promtext

import (
	"bytes"
	"strings"
	"unicode"
)

// Misspells reports whether the selector names one metric, and seems to mean that of s.
// It is for a sample that [Selector.MatchesName] turns down.
func (sel *Selector) Misspells(s *Sample) bool {
	if len(sel.name) != 1 || sel.name[0].pattern != nil || sel.name[0].negated {
		return false
	}
	const total = "_total" // which client libraries add by themselves
	written := sel.name[0].value
	if d := len(s.Name) - len(written); d == len(total) || d == -len(total) {
		return strings.TrimSuffix(written, total) == string(bytes.TrimSuffix(s.Name, []byte(total)))
	} else if d < -1 || d > 1 {
		return false
	}
	return oneSlipApart(strings.ToLower(written), strings.ToLower(string(s.Name)))
}

// OtherNotation returns a label that the selector compares with a status code, such as 500, where
// s has a class of them, such as 2xx, or the other way round. It is "" if there is none.
func (sel *Selector) OtherNotation(s *Sample) (label string) {
	for _, m := range sel.labels {
		if m.pattern != nil || m.negated {
			continue
		}
		ours, theirs := notation(m.value), notation(string(s.Label(m.label)))
		if ours != "" && theirs != "" && ours != theirs {
			return m.label
		}
	}
	return ""
}

// notation returns "00" for a status code, "xx" or "XX" for a class, and otherwise "".
func notation(status string) string {
	switch {
	case len(status) != 3 || status[0] < '1' || status[0] > '5':
	case status[1:] == "xx" || status[1:] == "XX":
		return status[1:]
	case strings.Trim(status, "0123456789") == "":
		return "00"
	}
	return ""
}

// oneSlipApart is narrower than an edit distance, since the names of sibling metrics
// are close on purpose: 4xx and 5xx, rx and tx, get and set, http and https.
func oneSlipApart(a, b string) bool {
	const shortestWord = 5 // in which one letter for another is taken for a slip
	if len(a) > len(b) {
		a, b = b, a
	}
	i := 0
	for i < len(a) && a[i] == b[i] {
		i++
	}
	if a == b {
		return true
	}
	word, _, _ := strings.Cut(b[strings.LastIndexByte(b[:i], '_')+1:], "_")
	switch {
	case strings.ContainsFunc(word, unicode.IsDigit):
		return false
	case len(a) < len(b):
		return a[i:] == b[i+1:] && word != "https" && (len(word) >= shortestWord-1 || b[i] == '_')
	case a[i+1:] == b[i+1:]:
		return len(word) >= shortestWord && !unicode.IsDigit(rune(a[i]))
	}
	return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
}
