package readiness

import (
	"errors"
	"fmt"
)

// The kinds of "not ready", for [errors.Is], from the gravest down.
var (
	// ErrNotTrusted means a bad signature, an unknown or cloned key, a bad
	// certificate, or an answer to another question than the one asked.
	ErrNotTrusted = errors.New("not trusted")
	// ErrFailed means that the role has failed.
	ErrFailed = errors.New("failed")
	// ErrNoAnswer means an unreachable node, an unreadable reply, an expired
	// copy, or evidence that is too old.
	ErrNoAnswer = errors.New("no fresh answer")
	// ErrPending means that the role is not ready yet, is on another
	// deployment, or is ready on too few distinct nodes that agree.
	ErrPending = errors.New("pending")
	// ErrNoRole means that the node does not have the role.
	ErrNoRole = errors.New("no such role")
)

// refusal is an error of one of the kinds above, in words of its own.
type refusal struct {
	kind  error
	words string
}

func (r *refusal) Error() string { return r.words }
func (r *refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

func distrust(format string, args ...any) error {
	return refuse(ErrNotTrusted, "not trusted: "+format, args...)
}

// severity orders errors: the higher one decides.
func severity(err error) int {
	if err == nil {
		return 0
	}
	for i, kind := range [...]error{ErrNoRole, ErrPending, ErrNoAnswer, ErrFailed, ErrNotTrusted} {
		if errors.Is(err, kind) {
			return i + 1
		}
	}
	return 1
}
