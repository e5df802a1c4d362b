// Package names checks the names and ids that end up in paths, URLs and statements.
package names

import (
	"fmt"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
)

// Check accepts the name of a role, probe, report or captured value.
func Check(name string) error {
	if !madeOf(name, "_-", 63) {
		return fmt.Errorf("%q is not a valid name; use 1 to 63 letters, digits, _ or -", text.Cut(name, 80))
	}
	return nil
}

// CheckID accepts a deployment id or a nonce; kind says which, for the message.
func CheckID(kind, id string) error {
	if id == "" {
		return fmt.Errorf("the %s is empty; is a shell variable unset?", kind)
	}
	if !madeOf(id, "._-+:~@/=", 128) {
		return fmt.Errorf("%q is not a valid %s; use 1 to 128 letters, digits or ._-+:~@/=", text.Cut(id, 80), kind)
	}
	return nil
}

const timeLayout = "20060102T150405Z"

// AfterTime returns the id of a deployment that nobody named.
func AfterTime(t time.Time) string { return t.UTC().Format(timeLayout) }

// IsAfterTime reports whether id is only the time of its deployment.
func IsAfterTime(id string) bool {
	_, err := time.Parse(timeLayout, id)
	return err == nil
}

func madeOf(s, punctuation string, limit int) bool {
	return s != "" && len(s) <= limit && !strings.ContainsFunc(s, func(r rune) bool {
		alphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		return !alphanumeric && !strings.ContainsRune(punctuation, r)
	})
}
