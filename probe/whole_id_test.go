package probe

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/readyd/readyd/readiness"
)

func TestTheIDMatchesAWholeVersionOnly(t *testing.T) {
	for _, c := range []struct{ pattern, id, finds, misses string }{
		{"ID", "1.4", "1.4|v1.4|is V1.4.|shop-1.4.jar|(1.4)|2:1.4|/1.4/bin|1.4.2 then 1.4|web1-1.4|1.4 - up|\x1b[1m1.4\x1b[0m",
			"1.4.2|11.4|2.1.4|1.40|1.4-rc1|1.4rc1|1.4~b|1.4+5|1.4.rc1|1.4.beta|1.4_2|1x4|dev1.4"},
		{"ID", "3", "build 3|#3,", "1234|1.3|3.1|1.2-3|a3f"},
		{"ID", "abc123", "commit abc123", "abc1234|fabc123"},
		{"ID[0-9a-f]*", "abc123", "commit abc123|commit abc1234def", "fabc1234|abc12"},
		{`version ID\.`, "1.4", "version 1.4.", "version 1.4.2"},
		{`ID.*up`, "1.4", "1.4 is up, not 1.4.2", "1.4.2 is up, not 1.4"},
		{`workers=\d+ release=ID`, "3", "workers=3 release=3|workers=33 release=3", "workers=3 release=33"},
		{`(?i)buildID-linux`, "1.4", "Build1.4-Linux", "build1.4.2-linux"},
		{`ID-?`, "1.4", "1.4", "1.4.2"},
		{`\bID|fallback`, "1.4", "1.4.2 fallback", "2.1.4"},
		{`^ID ID$`, "1.4", "1.4 1.4\n", "1.4 1.4.2"},
	} {
		p := &Pattern{source: strings.ReplaceAll(c.pattern, "ID", deploymentVariable)}
		succeeds(t, p.compile(c.id))
		for texts, want := range map[string]bool{c.finds: true, c.misses: false} {
			for text := range strings.SplitSeq(texts, "|") {
				if p.Match([]byte(text)) != want {
					t.Errorf("%s with the id %s in %q: want %v", c.pattern, c.id, text, want)
				}
			}
		}
	}
}

func TestApartFromTheIDTheProgramAgreesWithRegexp(t *testing.T) {
	parts := rapid.SampledFrom([]string{"a", "b*", "(a|é)+", ".", `\b`, "^", "$", "(?m:^)", "(?i:A)", "[^a]{2}", "|", "(?s:.)", "()"})
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(parts, 1, 5).Draw(t, "regexp"), "")
		text := rapid.StringOfN(rapid.RuneFrom([]rune("abAé \n")), 0, 6, -1).Draw(t, "text")
		program, err := compileWholeID(source)
		if err != nil || program.match([]byte(text)) != regexp.MustCompile(source).MatchString(text) {
			t.Fatalf("they differ: %v", err)
		}
	})
}

func TestEveryKeyTakesTheIDWhole(t *testing.T) {
	file := saveFile(t, t.TempDir()+"/version", "version 1.4.2\n")
	site := "http://" + talkOn(t, listenLocally(t), answerWith("HTTP/1.1 200 OK\r\nX-Version: 1.4.2\r\nContent-Length: 5\r\n\r\n1.4.2"))
	const expect = "expect = '${deployment}'"
	for _, keys := range [][]string{
		{"type = 'file'", keyIs("path", file), expect},
		{"type = 'exec'", keyIs("command", "cat "+file), expect},
		{httpType, keyIs("url", site), expect},
		{httpType, keyIs("url", site), "expect_headers = { X-Version = '${deployment}' }"},
	} {
		s := newSubject(t, keys...)
		s.in.Deployment = "1.4"
		s.gives(t, readiness.Fail, "does not match")
		s.in.Deployment = "1.4.2"
		s.passes(t)
	}
}
