package readiness

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	// Unlike encoding/json, it matches names exactly and refuses duplicates.
	strictjson "github.com/go-jose/go-jose/v4/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodeStrictly reads one JSON value. Its error never quotes the input.
func decodeStrictly(data []byte, into any) error {
	// Valid also bounds the nesting, which the strict decoder does not.
	if !utf8.Valid(data) || !json.Valid(data) {
		return errors.New("is not valid JSON")
	}
	decoder := strictjson.NewDecoder(bytes.NewReader(data))
	decoder.SetNumberType(strictjson.UnmarshalJSONNumber)
	if decoder.Decode(into) != nil {
		return errors.New("has a field twice, or one of the wrong type")
	}
	return nil
}

// sameJSON reports whether two decoded values mean the same.
func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameJSON)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	case strictjson.Number:
		b, ok := b.(strictjson.Number)
		return ok && normalNumber(string(a)) == normalNumber(string(b))
	}
	return a == b
}

// normalNumber spells equal numbers alike, without the rounding of a float64.
func normalNumber(number string) string {
	mantissa, exponent, scaled := strings.Cut(strings.ToLower(number), "e")
	power, err := strconv.ParseInt(exponent, 10, 32)
	if scaled && err != nil {
		return number
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	power += int64(len(whole) - len(digits))
	digits = strings.TrimLeft(digits, "0")
	if digits == "" {
		return "0"
	}
	if negative {
		digits = "-" + digits
	}
	return digits + "e" + strconv.FormatInt(power, 10)
}

// savedText undoes what editors and PowerShell's redirection do to a file.
func savedText(data []byte) []byte {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad UTF-16 becomes U+FFFD
	return bytes.TrimSpace(data)
}
