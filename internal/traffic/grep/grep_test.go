package grep

import (
	"regexp"
	"testing"
)

func FuzzMatchAgreesWithRegexp(f *testing.F) {
	for _, pattern := range []string{`ERROR|panic`, `" 5\d\d |(?i)error|kill`, `(a|bc)+d?`, `x*|y`, `^(?i:É)t\b`, `\x{FFFD}`, `er(ror|red){0,2}`, `(?i)\b(error|exception|kill)\b`, `\b(bc)+d\b`, `\b-er\b`} {
		for _, line := range []string{"", "an Error", "\u212Aill", `" 502 `, "bcd", "ét", "\xff", "er", "errors=0 ERROR", "bcbcd", "a-er", "é error"} {
			f.Add(pattern, line)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, line string) {
		if re, err := regexp.Compile(pattern); err == nil && New(re).Match([]byte(line)) != re.MatchString(line) {
			t.Errorf("%q on %q should give %t", pattern, line, re.MatchString(line))
		}
	})
}

func TestMostLinesNeverReachTheRegexp(t *testing.T) {
	for pattern, line := range map[string]string{
		`" 5\d\d |(?i)error|panic`: `"GET /" 200 5123`,
		`(?i)\b(error|fatal)\b`:    "café done, errors=0 last_error=none nonfatal",
	} {
		if New(regexp.MustCompile(pattern)).mayMatch([]byte(line)) {
			t.Errorf("%s did", line)
		}
	}
}
