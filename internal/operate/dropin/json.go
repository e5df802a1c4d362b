package dropin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
)

const maxDepth = 32

// readJSON goes by tokens, because json.Unmarshal keeps only the last of two equal keys,
// and so would drop a check.
func readJSON(source string) (map[string]any, error) {
	if !utf8.ValidString(source) {
		return nil, errors.New("the input is not UTF-8")
	}
	r := jsonReader{json.NewDecoder(strings.NewReader(source)), source}
	r.UseNumber()
	value, err := r.value(nil, 0)
	if err != nil {
		return nil, err
	}
	if _, err := r.Token(); !errors.Is(err, io.EOF) {
		return nil, r.syntaxError()
	}
	return value.(map[string]any), nil // the caller saw the brace
}

type jsonReader struct {
	*json.Decoder
	source string
}

// syntaxError leaves out the decoder's words, which quote the input.
func (r jsonReader) syntaxError() error {
	return fmt.Errorf("the input is not valid JSON, from line %d on", 1+strings.Count(r.source[:r.InputOffset()], "\n"))
}

func (r jsonReader) value(at toml.Key, depth int) (any, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("%s is nested deeper than the limit of %d", at, maxDepth)
	}
	start := r.InputOffset()
	token, err := r.Token()
	if err != nil {
		return nil, r.syntaxError()
	}
	switch token {
	case json.Delim('{'):
		return r.object(at, depth)
	case json.Delim('['):
		return r.list(at, depth)
	}
	// The decoder turns half of a surrogate pair into U+FFFD, which would alter a password unseen.
	if s, ok := token.(string); ok && strings.ContainsRune(s, utf8.RuneError) {
		if written := strings.ToLower(r.source[start:r.InputOffset()]); !strings.Contains(written, "\ufffd") && !strings.Contains(written, `\ufffd`) {
			return nil, fmt.Errorf("%s holds text that is not valid Unicode", at)
		}
	}
	return token, nil
}

func (r jsonReader) object(at toml.Key, depth int) (any, error) {
	table := map[string]any{}
	for r.More() {
		token, err := r.Token()
		name, ok := token.(string)
		if err != nil || !ok {
			return nil, r.syntaxError()
		}
		key := append(slices.Clip(at), name)
		if _, twice := table[name]; twice {
			return nil, fmt.Errorf("%s is given twice; keep one", key)
		}
		if table[name], err = r.value(key, depth+1); err != nil {
			return nil, err
		}
	}
	if _, err := r.Token(); err != nil {
		return nil, r.syntaxError()
	}
	if value, ok := table["$sensitive"]; ok && len(table) == 1 && depth > 0 {
		return Sensitive{value}, nil
	}
	return table, nil
}

func (r jsonReader) list(at toml.Key, depth int) (any, error) {
	list := []any{}
	for r.More() {
		item, err := r.value(at, depth+1)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	if _, err := r.Token(); err != nil {
		return nil, r.syntaxError()
	}
	return list, nil
}
