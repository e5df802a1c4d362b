package heat

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/readiness"
)

// Verdict turns a script's exit code into a signal's outcome and reason. The
// roles named must be ready too, since $? is easily that of the wrong command.
// With none named, the agent only supplies the words.
func Verdict(ctx context.Context, agent *control.Client, exitCode int, roles []string) (success bool, reason string) {
	if len(roles) == 0 && exitCode == 0 {
		return true, "exit code 0"
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	all, err := statements(ctx, agent)
	if err != nil && len(roles) > 0 {
		return false, err.Error()
	}
	var ready, unready []string
	for _, s := range all {
		switch {
		case len(roles) > 0 && !slices.Contains(roles, s.Role):
		case s.State == readiness.Ready:
			ready = append(ready, describe(s))
		case s.State == readiness.Failed: // first, as the reason may be cut
			unready = slices.Insert(unready, 0, describe(s))
		default:
			unready = append(unready, describe(s))
		}
	}
	for _, role := range roles {
		if !slices.ContainsFunc(all, func(s *readiness.Statement) bool { return s.Role == role }) {
			unready = append(unready, "the agent has no role "+role)
		}
	}
	switch {
	case len(unready) > 0:
		return false, strings.Join(unready, "; ")
	case exitCode != 0:
		return false, fmt.Sprintf("exit code %d", exitCode)
	}
	return true, strings.Join(ready, "; ")
}

func statements(ctx context.Context, agent *control.Client) (all []*readiness.Statement, err error) {
	err = agent.Get(ctx, "/v1/roles?nonce=heat", &all) // the nonce rules out a cached copy
	return all, err
}

// describe words a verdict for Heat. It is the only way that a statement gets
// there, and leaves out the probes' output, which may hold secrets.
func describe(s *readiness.Statement) string {
	words := s.Role + " is " + string(s.State)
	if s.Reason != "" {
		words += " (" + string(s.Reason) + ")"
	}
	if s.Cause != "" {
		words += ": " + s.Cause
	}
	return words
}
