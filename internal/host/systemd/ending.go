package systemd

import (
	"cmp"
	"fmt"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// How a main process ended, as in si_code.
const (
	childExited = 1
	childKilled = 2
)

// Ending is how one run of a service ended. The zero Ending is not known.
type Ending struct {
	// Result is systemd's word, such as "exit-code" or "oom-kill".
	Result string
	// Code is 0 if the main process has not ended. It tells whether Status is an exit code or a signal.
	Code, Status int32
}

// Ending reads how a service that is not running last stopped. A new start erases it.
func (u *Unit) Ending() Ending {
	return Ending{
		Result: Property[string](u, "Service", "Result"),
		Code:   Optional[int32](u, "Service", "ExecMainCode"),
		Status: Property[int32](u, "Service", "ExecMainStatus"),
	}
}

// Clean reports whether the service exited 0. "systemctl reset-failed" turns any
// Result into success, but leaves the exit code.
func (e Ending) Clean() bool { return e == Ending{"success", childExited, 0} }

func (e Ending) exited() bool {
	return e.Status != 0 && e.Result == "exit-code" || e.Code == childExited && (e.Result == "success" || e.Result == "start-limit-hit")
}

func (e Ending) signalled() bool {
	return e.Result == "signal" || e.Result == "core-dump" || e.Code >= childKilled && (e.Result == "success" || e.Result == "start-limit-hit")
}

// Short returns "78", "SIGKILL", "killed for memory" or systemd's word.
func (e Ending) Short() string {
	switch {
	case e.exited():
		return strconv.Itoa(int(e.Status))
	case e.signalled():
		return cmp.Or(unix.SignalName(syscall.Signal(e.Status)), "a signal")
	case e.Result == "oom-kill":
		return "killed for memory"
	}
	return e.Result
}

// String words the ending as a clause: "it exited 78".
func (e Ending) String() string {
	switch {
	case e.exited():
		return "it exited " + e.Short() + e.hint()
	case e.signalled():
		return "it was killed by " + e.Short()
	}
	return cmp.Or(map[string]string{
		"exit-code":       "a start or stop command exited with an error",
		"success":         "it exited",
		"timeout":         "it timed out",
		"watchdog":        "its watchdog ran out",
		"oom-kill":        "it was killed for memory",
		"protocol":        "its daemon did not come up",
		"start-limit-hit": "it was restarted too often",
	}[e.Result], "its result is "+e.Result)
}

func (e Ending) hint() string {
	return map[int32]string{
		200: " (its working directory is missing)",
		203: " (its program is missing or not executable)",
		216: " (its group does not exist)",
		217: " (its user does not exist)",
	}[e.Status]
}

// after words restarts of which the last followed e: "restarted 6 times, last exit 78".
func (e Ending) after(restarts uint32) string {
	s := fmt.Sprintf("restarted %d times", restarts)
	if restarts == 1 {
		s = "restarted once"
	}
	switch {
	case e == Ending{}:
		return s
	case e.exited():
		return s + ", last exit " + e.Short() + e.hint()
	case e.signalled():
		return s + ", last killed by " + e.Short()
	case e.Result == "oom-kill":
		return s + ", last killed for memory"
	}
	return s + "; the last time, " + e.String()
}
