package probe

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/host/script"
)

func scriptEnv(in Input) []string {
	var began string
	if !in.BeganAt.IsZero() {
		began = in.BeganAt.UTC().Format(time.RFC3339)
	}
	return []string{"READYD_ROLE=" + in.Role, "READYD_DEPLOYMENT=" + in.Deployment, "READYD_BEGAN_AT=" + began}
}

// noExitCode is the result of a script that gave no answer of its own.
func noExitCode(ran script.Result) Result {
	switch {
	case couldNotFork(ran):
		return Blind("the shell could not start a process, for want of tasks, memory or descriptors")
	case ran.Starved:
		return Blind("%s", ran.Cause)
	case ran.TimedOut:
		return Fail("%s", ran.Cause)
	}
	return Unknown("%s", ran.Cause)
}

// A shell exits 1 or 2 for its own errors, as a check does for "no". Only what it
// prints tells them apart. These are the words of dash, bash and BusyBox.
var (
	forkFailure = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\S+: ((line )?\d+: )?(Cannot fork|can't fork|v?fork: |Pipe call failed|pipe error|cannot make (pipe|child))`)
	})
	complaint = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^(\S+: (-c: )?(line )?\d+: |\S*grep: |Traceback \(most recent call last\))|Permission denied|Operation not permitted`)
	})
)

func couldNotFork(ran script.Result) bool {
	return ran.ExitCode != 0 && (forkFailure().MatchString(ran.Stderr) || forkFailure().MatchString(ran.Output))
}

// complains reports whether the output shows that the check itself went wrong.
func complains(ran script.Result) bool {
	return complainsOnStderr(ran) || complaint().MatchString(ran.Output)
}

// complainsOnStderr is for a command that exited 0, whose stdout is its answer.
func complainsOnStderr(ran script.Result) bool {
	return ran.Stderr != "" && complaint().MatchString(ran.Stderr)
}

// hidesErrors reports whether a command throws away what complains looks for.
func hidesErrors(command string) bool {
	return regexp.MustCompile(`(2|&)>>?\s*(/dev/null|&-)|>\s*/dev/null\s+2>&1|\b[ef]?grep\s+(-\w+\s+)*(-[a-zA-Z]*s|--no-messages)`).MatchString(command)
}

// scriptSaidNo is the result for an exit code that means "no", if the script meant it.
func scriptSaidNo(ran script.Result, format string, args ...any) Result {
	// timeout(1) exits 124 or 125, and a shell adds 128 to the signal that killed a child.
	const firstReserved = 124
	switch {
	case couldNotFork(ran):
		return noExitCode(ran)
	case ran.ExitCode >= firstReserved || complains(ran):
		return Fail(format, args...)
	}
	return No(format, args...)
}

// isForShell reports whether the argument that follows these is a script for a shell.
func isForShell(args []string) bool {
	return regexp.MustCompile(`(^|[/ ])(ba|da|a|k|z)?sh( \S+)* -[a-z]*c$`).MatchString(strings.Join(args, " "))
}
