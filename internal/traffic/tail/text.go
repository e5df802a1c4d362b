package tail

import "bytes"

const escape = 0x1b

// splitLines passes on each line of text as it is shown. It leaves text as it is.
func splitLines(text []byte, each func(line []byte)) {
	var plain []byte
	for line := range bytes.Lines(text) {
		for len(line) > 0 && line[0] == 0 {
			line = line[1:]
		}
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		if bytes.IndexByte(line, escape) >= 0 {
			plain = appendWithoutColours(plain[:0], line)
			line = plain
		}
		for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
			line = line[:len(line)-1]
		}
		each(line)
	}
}

// appendWithoutColours leaves out the escape sequences of ECMA-48, which set colours and make links.
func appendWithoutColours(to, line []byte) []byte {
	for {
		before, after, found := bytes.Cut(line, []byte{escape})
		to = append(to, before...)
		if !found {
			return to
		}
		line = after[sequenceLength(after):]
	}
}

// sequenceLength measures what follows an escape. A sequence with no end counts
// for nothing, so that it hides no text.
func sequenceLength(b []byte) int {
	if bytes.HasPrefix(b, []byte("]")) { // it ends at a bell, or at the next escape
		end := bytes.IndexAny(b, "\a\x1b")
		if end >= 0 && b[end] == '\a' {
			return end + 1
		}
		if end >= 0 && bytes.HasPrefix(b[end+1:], []byte(`\`)) {
			return end + 2
		}
		return 0
	}
	start, lastInside := 0, byte('/')
	if bytes.HasPrefix(b, []byte("[")) {
		start, lastInside = 1, '?'
	}
	end := start
	for end < len(b) && ' ' <= b[end] && b[end] <= lastInside {
		end++
	}
	if end == 0 || end == len(b) || b[end] < '0' || b[end] > '~' {
		return 0
	}
	return end + 1
}
