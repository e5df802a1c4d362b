// Package nodes reads lists of other nodes, and the settings for reaching them.
package nodes

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

const (
	maxFile     = 16 << 20
	maxMistakes = 10
)

// List gathers addresses. It refuses one that is there already: a repeat is
// more often a typo for another node than harmless.
type List struct {
	Addresses []string
	places    map[string]string
}

// Add adds an address that was found at place, such as "nodes.txt:3".
func (l *List) Add(address, place string) error {
	key, err := canonical(address)
	if err != nil {
		return err
	}
	if first, ok := l.places[key]; ok {
		return fmt.Errorf("%s is listed twice (also by %s); list each node once", address, first)
	}
	if l.places == nil {
		l.places = map[string]string{}
	}
	l.places[key] = place
	l.Addresses = append(l.Addresses, address)
	return nil
}

// AddFile adds the addresses in a nodes file.
func (l *List) AddFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the nodes file: %w", err)
	}
	defer file.Close()
	return l.Read(path, file)
}

// Read adds one address for each line of r, but for blank lines and # comments.
// A file that lists none is an error.
func (l *List) Read(name string, r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if err != nil {
		return fmt.Errorf("cannot read the nodes file: %w", err)
	}
	if len(data) > maxFile {
		return fmt.Errorf("%s: the nodes file is over the limit of 16 MiB", name)
	}
	var mistakes []error
	before := len(l.Addresses)
	// A stray CR ends a line too, or a comment would hide the nodes after it.
	for i, line := range strings.Split(strings.ReplaceAll(text.Decode(data), "\r", "\n"), "\n") {
		address := entry(line)
		if address == "" {
			continue
		}
		place := fmt.Sprintf("%s:%d", name, i+1)
		switch {
		case strings.ContainsRune(address, 0):
			return fmt.Errorf("%s: this is not text; save the file as UTF-8", place)
		case strings.ContainsFunc(address, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' }):
			err = errors.New("there is more than an address here; put one on each line, as HOST or NAME=HOST, and # before a comment")
		default:
			err = l.Add(address, place)
		}
		if err == nil {
			continue
		}
		if len(mistakes) == maxMistakes {
			mistakes = append(mistakes, fmt.Errorf("%s: and more from here on", place))
			break
		}
		mistakes = append(mistakes, fmt.Errorf("%s: %w", place, err))
	}
	if len(mistakes) == 0 && len(l.Addresses) == before {
		return fmt.Errorf("%s lists no nodes", name)
	}
	return errors.Join(mistakes...)
}

// entry strips a line of its comment, and of what spreadsheets, jq and cat leave
// around an address.
func entry(line string) string {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;\uFEFF\u200B\x1A", r) })
	if n := len(line); n > 2 && line[0] == line[n-1] && (line[0] == '"' || line[0] == '\'') {
		line = line[1 : n-1]
	}
	if name, address, named := strings.Cut(line, "="); named {
		return strings.TrimSpace(name) + "=" + strings.TrimSpace(address)
	}
	return line
}

// Same reports whether two addresses are spellings of one, as db1 and DB1:7323 are.
func Same(a, b string) bool {
	x, errX := canonical(a)
	y, errY := canonical(b)
	return errX == nil && errY == nil && x == y
}

// Means reports whether a word is an entry's address, or the name that the entry gives it.
func Means(word, entry string) bool {
	name, _ := readiness.SplitNode(entry)
	return Same(word, entry) || name != "" && strings.EqualFold(word, name)
}

// WithoutNames returns the bare addresses of entries.
func WithoutNames(entries []string) []string {
	addresses := make([]string, len(entries))
	for i, entry := range entries {
		_, addresses[i] = readiness.SplitNode(entry)
	}
	return addresses
}

func canonical(address string) (string, error) {
	u, err := readiness.ParseNode(address)
	if err != nil {
		return "", err
	}
	return u.Host + u.Path, nil
}
