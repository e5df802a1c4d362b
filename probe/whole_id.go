package probe

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"
)

// In a regexp, ${deployment} matches a whole version only. RE2 cannot look around,
// so each end of the id is marked with an empty group, and wholeID runs the
// compiled program itself, taking those groups for assertions.
const idStart, idEnd = "readydIDStart", "readydIDEnd"

// versionReach is how far from an id its neighbours can show it to be part of another.
const versionReach = 32

var (
	// The ends of "12", "2." and "1.2-". A lone v is fine.
	versionBefore = lazyRegexp(`(?i)([0-9a-uw-z]|[0-9a-z]v|\d\.|\d\.\d+[-+~_])$`)
	// The starts of "0", "-rc1", ".2", ".post1" and ".beta". A full stop and ".jar" are fine.
	versionAfter = lazyRegexp(`(?i)^([-+~]?[0-9a-z]|[._]([a-z]*\d|(alpha|beta|rc|dev|pre|snapshot)\b))`)
	// What a regexp spells out beside the id is meant, as in build${deployment}-linux.
	speltBefore = lazyRegexp(`(^|[^\\])[A-Za-z]$|[-_~]$|\\\+$`)
	speltAfter  = lazyRegexp(`^(\\?[-_~]|\\\+|(\\?\.)?[A-Za-z])([^?*{]|$)`)
	// So is the rest of a commit's hash, as in ${deployment}[0-9a-f]*.
	restOfHash = lazyRegexp(`^\[(0-9a-f|a-f0-9|\\da-f|\[:xdigit:\])\]`)
)

func lazyRegexp(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// withMarkedID puts the id into a regexp, as literal text with its ends marked.
func withMarkedID(source, id string) string {
	parts := strings.Split(source, deploymentVariable)
	marked := parts[0]
	for i, after := range parts[1:] {
		text := regexp.QuoteMeta(id)
		if !speltBefore().MatchString(parts[i]) && syntax.IsWordChar(rune(id[0])) {
			text = "(?P<" + idStart + ">)" + text
		}
		mayGoOn := speltAfter().MatchString(after) || restOfHash().MatchString(after)
		if !mayGoOn && syntax.IsWordChar(rune(id[len(id)-1])) {
			text += "(?P<" + idEnd + ">)"
		}
		marked += "(?:" + text + ")" + after
	}
	return marked
}

// wholeID is the program of a regexp from [withMarkedID].
type wholeID struct {
	program *syntax.Prog
	groups  []string
}

func compileWholeID(marked string) (*wholeID, error) {
	tree, err := syntax.Parse(marked, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	return &wholeID{program, tree.CapNames()}, err
}

// match follows every way through the program at once, in linear time.
func (w *wholeID) match(text []byte) bool {
	seenAt := make([]int, len(w.program.Inst)) // one past the offset at which each was last tried
	var now, next []uint32
	before := rune(-1)
	for at := 0; ; {
		char, size := utf8.DecodeRune(text[at:])
		if size == 0 {
			char = -1
		}
		now = append(now, uint32(w.program.Start))
		for i := 0; i < len(now); i++ {
			if seenAt[now[i]] == at+1 {
				continue
			}
			seenAt[now[i]] = at + 1
			switch step := &w.program.Inst[now[i]]; step.Op {
			case syntax.InstMatch:
				return true
			case syntax.InstFail:
			case syntax.InstAlt, syntax.InstAltMatch:
				now = append(now, step.Out, step.Arg)
			case syntax.InstNop:
				now = append(now, step.Out)
			case syntax.InstEmptyWidth:
				if step.MatchEmptyWidth(before, char) {
					now = append(now, step.Out)
				}
			case syntax.InstCapture:
				if !splitsAVersion(w.groups[step.Arg/2], text, at) {
					now = append(now, step.Out)
				}
			default:
				if step.MatchRune(char) {
					next = append(next, step.Out)
				}
			}
		}
		if size == 0 {
			return false
		}
		now, next = next, now[:0]
		before, at = char, at+size
	}
}

// colourBefore is the end of a terminal's colour code, whose m is no part of a version.
var colourBefore = lazyRegexp(`\x1b\[[\d;]*m[vV]?$`)

func splitsAVersion(group string, text []byte, at int) bool {
	switch group {
	case idStart:
		before := text[max(at-versionReach, 0):at]
		return versionBefore().Match(before) && !colourBefore().Match(before)
	case idEnd:
		return versionAfter().Match(text[at:min(at+versionReach, len(text))])
	}
	return false
}
