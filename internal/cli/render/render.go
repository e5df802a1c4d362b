// Package render writes verdicts for people to read.
package render

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

const (
	outputLines = 6
	lineLimit   = 600
)

// Colour is an ANSI colour code.
type Colour string

// The colours in use.
const (
	Green  Colour = "32"
	Yellow Colour = "33"
	Red    Colour = "31"
	Faint  Colour = "2"
	Bold   Colour = "1"
)

// Printer writes to a stream, in colour only if that is a terminal and NO_COLOR is not set.
type Printer struct {
	io.Writer
	// Terminal means that the stream is a screen on which the cursor can be moved.
	Terminal bool
	colour   bool
}

// New returns a Printer for w.
func New(w io.Writer) *Printer {
	f, ok := w.(*os.File)
	terminal := ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
	return &Printer{w, terminal, terminal && os.Getenv("NO_COLOR") == ""}
}

// Paint colours s, where colour is allowed.
func (p *Printer) Paint(c Colour, s string) string {
	if !p.colour || s == "" {
		return s
	}
	return "\x1b[" + string(c) + "m" + s + "\x1b[0m"
}

// StateColour returns the colour of a state.
func StateColour(s readiness.State) Colour {
	switch s {
	case readiness.Ready:
		return Green
	case readiness.Failed:
		return Red
	}
	return Yellow
}

// Verdict words a state and its reason, as in "failed (regressed)".
func Verdict(state readiness.State, reason readiness.Reason) string {
	if reason == "" {
		return Safe(string(state))
	}
	return Safe(fmt.Sprintf("%s (%s)", state, reason))
}

// Safe keeps text from another program from moving the cursor or filling the screen.
func Safe(s string) string { return text.Line(s, lineLimit) }

// Statement prints a verdict and its probes. title is usually the role's name.
func (p *Printer) Statement(title string, s *readiness.Statement) {
	line := p.Paint(Bold, Safe(title)) + ": " + p.Paint(StateColour(s.State), Verdict(s.State, s.Reason)) + lasting(s.Since, s)
	if s.Leaving {
		line += ", " + p.Paint(Yellow, "leaving")
	}
	if s.Deployment != "" {
		line += ", deployment " + Safe(s.Deployment)
	}
	fmt.Fprintln(p, line)
	if s.Cause != "" && !strings.HasPrefix(s.Cause, "probe ") { // else the table says it
		fmt.Fprintf(p, "  %s\n", Safe(s.Cause))
	}
	p.Probes(s)
}

// Probes prints a line for each probe, and the output of those that do not pass.
func (p *Printer) Probes(s *readiness.Statement) {
	var nameWidth, typeWidth, resultWidth int
	for _, probe := range s.Probes {
		nameWidth, typeWidth = max(nameWidth, len(Safe(probe.Name))), max(typeWidth, len(Safe(probe.Type)))
		resultWidth = max(resultWidth, len(Safe(string(probe.Result))))
	}
	for _, probe := range s.Probes {
		colour := Yellow
		switch {
		case probe.Result == readiness.Pass:
			colour = Green
		case probe.Result == readiness.Fail && !probe.Optional:
			colour = Red
		}
		result := p.Paint(colour, fmt.Sprintf("%-*s", resultWidth, Safe(string(probe.Result))))
		line := fmt.Sprintf("  %s  %-*s  %-*s  %s", result, nameWidth, Safe(probe.Name), typeWidth, Safe(probe.Type), remarks(probe, s))
		fmt.Fprintln(p, strings.TrimRight(line, " "))
		p.output(probe.Output)
	}
}

func remarks(probe readiness.Probe, s *readiness.Statement) string {
	var parts []string
	if probe.Optional {
		parts = append(parts, "(optional)")
	}
	if probe.Cause != "" {
		parts = append(parts, Safe(probe.Cause))
	}
	if since := lasting(probe.Since, s); since != "" {
		parts = append(parts, "("+since[1:]+")")
	}
	var values []string
	for _, name := range slices.Sorted(maps.Keys(probe.Values)) {
		values = append(values, Safe(name+"="+probe.Values[name]))
	}
	if probe.Cause != "" && len(values) > 0 { // or they would read as the end of the cause
		values = []string{"[" + strings.Join(values, " ") + "]"}
	}
	return strings.Join(append(parts, values...), " ")
}

// lasting measures on the node's own clock, so that skew does not show.
func lasting(since time.Time, s *readiness.Statement) string {
	d := s.IssuedAt.Sub(since)
	if since.IsZero() || d < time.Second {
		return ""
	}
	return " for " + text.Duration(d.Truncate(time.Second))
}

func (p *Printer) output(output string) {
	if output = strings.TrimSpace(output); output == "" {
		return
	}
	lines := strings.Split(output, "\n")
	if extra := len(lines) - outputLines; extra > 1 {
		lines = append(lines[:outputLines], fmt.Sprintf("… %d more lines; --json has them", extra))
	}
	for _, line := range lines {
		fmt.Fprintln(p, p.Paint(Faint, "      | "+strings.TrimRight(text.Line(line, 200), " ")))
	}
}
