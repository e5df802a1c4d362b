package grep

import (
	"regexp"
	"testing"
)

func FuzzMatchAgreesWithRegexp(f *testing.F) {
	for _, pattern := range []string{`ERROR|panic`, `" 5\d\d |(?i)error|kill`, `(a|bc)+d?`, `x*|y`, `^(?i:É)t\b`, `\x{FFFD}`, `er(ror|red){0,2}`} {
		for _, line := range []string{"", "an Error", "\u212Aill", `" 502 `, "bcd", "ét", "\xff", "er"} {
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
	if New(regexp.MustCompile(`" 5\d\d |(?i)error|panic`)).mayMatch([]byte(`"GET /" 200 5123`)) {
		t.Error("this one did")
	}
}
