package probe

import (
	"fmt"
	"time"

	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/readiness"
)

// Result is what one run saw. Make one with [Pass], [Fail], [No], [Unknown],
// [Blind] or [NotYet], and then set any other field.
type Result struct {
	Outcome readiness.Result
	// Cause says why the run did not pass, in readyd's own words. It is
	// published, so it never quotes a secret, a reply or a script's output.
	Cause string
	// Output is the reply or the script's output, for local eyes only.
	Output string
	Values map[string]string
	// Instance tells one life of the probed service or process from the next:
	// a change between two runs is a restart. It is "" where that is not known.
	Instance string
	// Restart words the latest restart, as in "shop.service restarted 6 times,
	// last exit 78". It is published if Instance has changed.
	Restart string
	// Age is how old the evidence is, where the run took another node's word.
	Age time.Duration
	// Figure is what the probe's limits apply to. It comes back as
	// [Input.LastGood] in later deployments.
	Figure Figure
	// Memo, unless empty, replaces [Span.Memo] for later runs. It outlasts a
	// reboot, so each change costs a write to the disk.
	Memo string
	// Gap says why an unknown result is no evidence against the service.
	Gap Gap
	// Final marks a failure that nothing but a new deployment can mend, such as a
	// forbidden line. A deployment that has not been ready then fails at once.
	Final bool
	// Findings is the table of a comparison.
	Findings []readiness.Finding

	// clearNo marks a failure that negate may turn into a pass.
	clearNo bool
}

// Figure is a measured number.
type Figure struct {
	// Of names what was measured, so that a figure is never compared with one from
	// before an edit that changed its meaning. It is stored, and holds no secret.
	// It is "" if there is no figure.
	Of    string
	Value float64
}

// Gap is a reason for having no result.
type Gap uint8

const (
	// CouldNotLook is the Gap of [Blind].
	CouldNotLook Gap = iota + 1
	// TooFewSamples is the Gap of [NotYet].
	TooFewSamples
)

// Pass says that the thing works.
func Pass() Result { return Result{Outcome: readiness.Pass} }

// Fail says that the thing does not work. Under negate it is unknown, since a
// bad certificate or a garbled reply does not show that a thing is gone.
func Fail(format string, args ...any) Result {
	return worded(readiness.Fail, format, args)
}

func worded(outcome readiness.Result, format string, args []any) Result {
	r := Result{Outcome: outcome, Cause: fmt.Sprintf(format, args...)}
	for _, arg := range args {
		if err, ok := arg.(error); ok && netclient.Starved(err) {
			r.Outcome, r.Gap = readiness.Unknown, CouldNotLook
		}
	}
	return r
}

// No is a failure that shows the opposite, such as a refused connection. It is
// the only result that passes under negate.
func No(format string, args ...any) Result {
	r := Fail(format, args...)
	r.clearNo = true
	return r
}

// Unknown says that the probe cannot tell, for a reason that somebody must mend,
// such as a missing password file. The role takes it as a break.
func Unknown(format string, args ...any) Result {
	return worded(readiness.Unknown, format, args)
}

// Blind says that readyd itself could not look: it is out of descriptors or
// threads, or systemd is silent. The role is pending, and the service is not blamed.
// [Fail], [No] and [Unknown] come to the same if an argument is such an error.
func Blind(format string, args ...any) Result {
	r := Unknown(format, args...)
	r.Gap = CouldNotLook
	return r
}

// NotYet says that all is well so far, but that there is too little data to pass.
func NotYet(format string, args ...any) Result {
	r := Unknown(format, args...)
	r.Gap = TooFewSamples
	return r
}

// overrule gives r the outcome of another result.
func overrule(r, by Result) Result {
	r.Outcome, r.Cause, r.Gap, r.clearNo = by.Outcome, by.Cause, by.Gap, by.clearNo
	r.Final = by.Final
	return r
}

func withValue(r Result, name, value string) Result {
	if r.Values == nil {
		r.Values = map[string]string{}
	}
	r.Values[name] = value
	return r
}
