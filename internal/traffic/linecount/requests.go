package linecount

import (
	"bytes"
	"strings"

	"github.com/readyd/readyd/internal/traffic/tally"
)

// sortRequest notes what a line of an access log shows of whether readyd made the request.
func sortRequest(line []byte, ownPaths [][]byte, into *tally.Requests) {
	signed := bytes.Contains(line, []byte(`"readyd"`)) // its User-Agent
	for _, path := range ownPaths {
		if hasWord(line, path, ` "?`) {
			into.AddOnPath(string(path), signed)
			return
		}
	}
	switch {
	case signed:
		into.AddOnPath("", true)
	case hasWord(line, []byte("/"), ""):
		into.Others++
	default:
		into.Unknown++
	}
}

// hasWord reports whether a field of line starts with word. Unless ends is empty,
// one of its characters or the line's end must follow.
func hasWord(line, word []byte, ends string) bool {
	for from := 0; len(word) > 0; {
		i := bytes.Index(line[from:], word)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(word)
		starts := start == 0 || strings.IndexByte(" \t\"=", line[start-1]) >= 0
		if starts && (ends == "" || end == len(line) || strings.IndexByte(ends, line[end]) >= 0) {
			return true
		}
		from = start + 1
	}
	return false
}
