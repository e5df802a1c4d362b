package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
)

const (
	lookEvery = 100 * time.Millisecond
	// askEvery is how often the hold is looked at.
	askEvery = 500 * time.Millisecond
)

// Traffic is the pause between a hold and the change that it is for.
type Traffic struct {
	Notice, Linger time.Duration
	Ports          []uint16
	// Clients counts the connections to some ports.
	Clients func(ports ...uint16) (int, error)
	// StillHeld's error ends the pause.
	StillHeld func(context.Context) error
	Say       func(format string, args ...any)
}

// Add makes the pause long enough for one more role.
func (t *Traffic) Add(role protocol.RoleTimings) {
	t.Notice = max(t.Notice, role.Notice)
	if len(role.Ports) > 0 {
		t.Linger = max(t.Linger, role.Linger)
	}
	for _, port := range role.Ports {
		if !slices.Contains(t.Ports, uint16(port)) {
			t.Ports = append(t.Ports, uint16(port))
		}
	}
}

// Leave returns once the notice is over and the clients have left, or have had their time.
func (t *Traffic) Leave(ctx context.Context) error {
	if t.Notice > 0 {
		t.Say("giving load balancers %s to notice", text.Duration(t.Notice))
	}
	asked := time.Now()
	pause := func(d time.Duration) error {
		if !sleep.For(ctx, d) {
			return ctx.Err()
		}
		if time.Since(asked) < askEvery {
			return nil
		}
		asked = time.Now()
		return t.StillHeld(ctx)
	}
	for end := time.Now().Add(t.Notice); time.Now().Before(end); {
		if err := pause(min(lookEvery, time.Until(end))); err != nil {
			return err
		}
	}
	for end, first := time.Now().Add(t.Linger), true; len(t.Ports) > 0; first = false {
		began := time.Now()
		n, err := t.Clients(t.Ports...)
		if err == nil && n == 0 {
			break
		}
		open := t.describe(n, err)
		if !time.Now().Before(end) {
			t.Say("note: going on after the linger of %s with %s; idle keep-alive and health-check connections never leave by themselves", text.Duration(t.Linger), open)
			break
		} else if first {
			t.Say("waiting up to %s for %s to end", text.Duration(t.Linger), open)
		}
		// A busy host's table of connections is slow to read.
		if err := pause(min(max(lookEvery, 4*time.Since(began)), time.Until(end))); err != nil {
			return err
		}
	}
	return t.StillHeld(ctx)
}

func (t *Traffic) describe(n int, err error) string {
	ports := "port " + strings.ReplaceAll(strings.Trim(fmt.Sprint(t.Ports), "[]"), " ", " or ")
	switch {
	case err != nil:
		return fmt.Sprintf("any connections to %s (they cannot be counted: %v)", ports, text.WithoutPath(err))
	case n == 1:
		return "1 connection to " + ports
	}
	return fmt.Sprintf("%d connections to %s", n, ports)
}
