// Package text reads what people type and save, and shapes text for them to read.
package text

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a saved file as UTF-8 with LF line ends. It understands byte
// order marks, the UTF-16 that they may announce, CRLF and lone CR.
func Decode(data []byte) string {
	data, _, _ = transform.Bytes(xunicode.BOMOverride(transform.Nop), data) // bad UTF-16 becomes U+FFFD
	s := string(data)
	if !strings.Contains(s, "\n") {
		return strings.ReplaceAll(s, "\r", "\n")
	}
	return strings.ReplaceAll(s, "\r\n", "\n")
}

// Line makes s safe to print on one line: valid UTF-8 with no control
// characters, cut to at most limit bytes.
func Line(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s)
	return Cut(s, limit)
}

// Cut shortens s to at most limit bytes, between characters, and marks the cut.
func Cut(s string, limit int) string {
	const mark = "…"
	if len(s) <= limit {
		return s
	}
	end := max(limit-len(mark), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

// WithoutPath returns the bare reason of a file error, for a message that names the file itself.
// Without a temporary file's random name, one fault reads the same each time.
func WithoutPath(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
