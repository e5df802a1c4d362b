package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// No context interrupts a write to a full pipe, or the opening of a FIFO or of a
// file on a dead mount. So the process ends by itself if a command goes on for
// long after a signal or its --timeout.

// windDown returns how long a command may rightly take to end, and whether its
// --timeout limits all of it.
func windDown(cmd *cobra.Command) (limit time.Duration, timed bool) {
	switch name, _, _ := strings.Cut(strings.TrimPrefix(cmd.CommandPath(), "readyd "), " "); name {
	case "serve": // sends its last word to the reports
		return 30 * time.Second, false
	case "deploy": // waits for its command
		return 30 * time.Second, false
	case "heat": // asks the agent before its --timeout starts
		return 25 * time.Second, true
	case "config", "drain": // undo what they began, or wait for the agent to
		return 10 * time.Second, true
	case "services": // undoes what it began, and its --timeout limits only a service's start
		return 10 * time.Second, false
	case "wait", "check":
		return 3 * time.Second, true
	}
	return 3 * time.Second, false
}

func exitIfStuckAfterSignal(ctx context.Context, cmd *cobra.Command) {
	limit, _ := windDown(cmd)
	context.AfterFunc(ctx, func() { exitAfter(limit, "interrupted", exitNoAnswer) })
}

// exitIfStuckAfterTimeout needs the flags to have been parsed.
func exitIfStuckAfterTimeout(cmd *cobra.Command) {
	limit, timed := windDown(cmd)
	if flag := cmd.Flags().Lookup("timeout"); timed && flag != nil {
		if d, ok := flag.Value.(*durationValue); ok && *d > 0 {
			time.AfterFunc(time.Duration(*d), func() { exitAfter(limit, "timed out", exitPending) })
		}
	}
}

func exitAfter(limit time.Duration, event string, code int) {
	time.Sleep(limit)
	time.AfterFunc(time.Second, func() { os.Exit(code) }) // stderr may be stuck too
	fmt.Fprintf(os.Stderr, "readyd: %s, and still stuck; is the output a full pipe, or an input a FIFO or on a dead mount?\n", event)
	os.Exit(code)
}
