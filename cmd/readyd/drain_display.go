package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// drainDisplay shows who is in a drain's way: in a live table on a terminal, and
// elsewhere with one line for each change.
type drainDisplay struct {
	printer *render.Printer
	role    string
	start   time.Time

	live *progress.Display
	said map[string]string // by address; "" for the step
}

func (d *drainDisplay) update(s drain.Status) {
	step := d.role + " " + map[drain.Step]string{
		drain.Asking:     "asks its peers",
		drain.Waiting:    "waits until the cluster can spare it",
		drain.Confirming: "waits for fresh word from its peers",
		drain.Evacuating: "is held, and its command runs",
		drain.Checking:   "is held, and checks its peers once more",
	}[s.Step]
	if d.printer.Terminal {
		if d.live == nil {
			d.live = progress.Start(d.printer, time.Duration(s.Timeout*float64(time.Second)))
		}
		d.live.Update([]readiness.Tally{asTally(step, s)})
		return
	}
	d.say("", step)
	for _, p := range s.Peers {
		if p.Standing != drain.Excluded && p.Standing != drain.Unheard {
			d.say(p.Address, "  "+p.Address+": "+render.Safe(p.Why))
		}
	}
}

func (d *drainDisplay) say(subject, words string) {
	if d.said == nil {
		d.said = map[string]string{}
	}
	if d.said[subject] != words {
		d.said[subject] = words
		d.printer.Print(render.Line{Label: fmt.Sprintf("%6.1fs  ", time.Since(d.start).Seconds()), Text: words})
	}
}

func (d *drainDisplay) stop() {
	if d.live != nil {
		d.live.Stop()
	}
}

func asTally(title string, s drain.Status) readiness.Tally {
	t := readiness.Tally{Role: title, Ready: s.Counted, Need: s.Keep}
	for _, p := range s.Peers {
		switch p.Standing {
		case drain.Counted:
			t.Answers = append(t.Answers, readiness.Answer{Node: p.Address})
		case drain.Blocking, drain.Stale:
			t.Answers = append(t.Answers, readiness.Answer{Node: p.Address, Err: notCounted(p.Why)})
		}
	}
	return t
}

type notCounted string

func (why notCounted) Error() string { return string(why) }
func (notCounted) Unwrap() error     { return readiness.ErrPending }

func printDrainResult(out *render.Printer, role string, s drain.Status) {
	colour, words := render.Green, "drained, and may be stopped now"
	switch {
	case s.DryRun && s.Step == drain.Granted:
		words = "could be drained now; nothing is reserved"
	case s.DryRun:
		colour, words = render.Red, "could not be drained now"
	case s.Step != drain.Granted:
		colour, words = render.Red, "not drained; do not stop it"
	}
	words += fmt.Sprintf(" (%s counted, %d must stay)", count(s.Counted, "peer"), s.Keep)
	out.Print(render.Line{Label: role + ": ", LabelColour: render.Bold, Text: words, Colour: colour})
	width := 0
	for _, p := range s.Peers {
		width = max(width, len(p.Address))
	}
	for _, p := range s.Peers {
		colour := render.Faint
		switch p.Standing {
		case drain.Counted:
			colour = render.Green
		case drain.Blocking, drain.Stale:
			colour = render.Yellow
		}
		out.Print(render.Line{Label: fmt.Sprintf("  %-*s  ", width, p.Address), Text: render.Safe(p.Why), Colour: colour})
	}
	for line := range strings.Lines(s.Output) { // one by one, so that none is left out
		out.Print(render.Output("  | ", line)...)
	}
}
