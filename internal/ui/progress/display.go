package progress

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

const (
	frameTime = 100 * time.Millisecond
	// holdBack is how long an answer that may not need a line must last to get one.
	holdBack = 500 * time.Millisecond
)

// Display follows a wait or a watch: with a live table on a terminal, and elsewhere with
// one line for each change.
type Display struct {
	printer *render.Printer
	start   time.Time
	timeout time.Duration // 0 if it is not known
	watch   bool          // it has no end

	mu      sync.Mutex
	said    Changes
	unsaid  map[[2]string]time.Time // since when an answer is held back
	latest  []readiness.Tally
	stop    chan struct{}
	drawing sync.WaitGroup
}

// Start begins to show a wait that may take until timeout, or 0 if that is not known. Stop must follow.
func Start(p *render.Printer, timeout time.Duration) *Display { return start(p, timeout, false) }

// Watch is Start for a display with no end. Its lines carry the time of day, and its table stays after Stop.
func Watch(p *render.Printer) *Display { return start(p, 0, true) }

func start(p *render.Printer, timeout time.Duration, watch bool) *Display {
	d := &Display{
		printer: p, start: time.Now(), timeout: timeout, watch: watch,
		said: Changes{}, unsaid: map[[2]string]time.Time{}, stop: make(chan struct{}),
	}
	if p.Terminal {
		d.drawing.Go(d.animate)
	}
	return d
}

// Update shows how things stand. Calls must not overlap.
func (d *Display) Update(tallies []readiness.Tally) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest = tallies
	if !d.printer.Terminal {
		d.printChanges()
	}
}

func (d *Display) printChanges() {
	when := fmt.Sprintf("%6.1fs  ", time.Since(d.start).Seconds())
	if d.watch {
		when = time.Now().Format(time.TimeOnly) + "  "
	}
	var lines []render.Line
	for _, t := range d.latest {
		for _, a := range t.Answers {
			if !d.holdsBack(a) && d.said.Note(a) {
				lines = append(lines, render.Line{Label: when, Text: Subject(a) + ": " + words(a)})
			}
		}
	}
	if d.watch && d.latest != nil {
		for _, a := range d.said.Gone(d.latest) {
			lines = append(lines, render.Line{Label: when, Text: Subject(a) + ": " + words(a)})
		}
	}
	if len(lines) > 0 {
		d.printer.Print(lines...)
	}
}

// holdsBack reports whether an answer is best left unsaid for now. The local agent's evidence is too old
// at first, and may be again as the role turns ready, but is soon replaced. A failure that ends the wait is told after it.
func (d *Display) holdsBack(a readiness.Answer) bool {
	key, outcome := [2]string{a.Role, a.Node}, OutcomeOf(a.Err)
	stale := outcome == NoAnswer && IsLocal(a) && a.Statement != nil
	mayEndWait := outcome == Failed && !d.watch
	if !stale && !mayEndWait {
		delete(d.unsaid, key)
		return false
	}
	if _, ok := d.unsaid[key]; !ok {
		d.unsaid[key] = time.Now()
		time.AfterFunc(holdBack, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.printChanges()
		})
	}
	return time.Since(d.unsaid[key]) < holdBack
}

// Stop takes the live table off the screen, and returns how long the wait took.
func (d *Display) Stop() time.Duration {
	close(d.stop)
	d.drawing.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest = nil // so that no line comes late
	return time.Since(d.start)
}

func (d *Display) animate() {
	ticker := time.NewTicker(frameTime)
	defer ticker.Stop()
	var shown string
	var columns []int // of each line on the screen
	// erase counts with the lines that a narrower window has since folded.
	erase := func(width int) string {
		height := 0
		for _, n := range columns {
			height += max(n+width-1, width) / width
		}
		if height == 0 {
			return ""
		}
		return fmt.Sprintf("\r\x1b[%dA\x1b[J", height)
	}
	for {
		select {
		case <-d.stop:
			if width, _ := d.printer.Size(); !d.watch {
				fmt.Fprint(d.printer, erase(width))
			}
			return
		case <-ticker.C:
		}
		width, height := d.printer.Size()
		if frame, widths := d.frame(width, height); frame != shown {
			fmt.Fprint(d.printer, erase(width)+frame)
			shown, columns = frame, widths
		}
	}
}

// frame returns what to draw, and how wide each of its lines is.
func (d *Display) frame(width, height int) (frame string, columns []int) {
	d.mu.Lock()
	tallies := d.latest
	d.mu.Unlock()
	clock := fmt.Sprintf("waited %s", time.Since(d.start).Truncate(time.Second))
	if d.timeout > 0 {
		clock += " of " + text.Duration(d.timeout)
	}
	if d.watch {
		clock = "as of " + time.Now().Format(time.TimeOnly) + "; Ctrl-C ends the watch"
	}
	var out strings.Builder
	// One line is for the clock and one for the cursor: a table that scrolls cannot be erased.
	for _, l := range append(table(tallies, width-1, height-2), render.Line{Text: clock, Colour: render.Faint}) {
		l = l.Clip(width - 1)
		out.WriteString(d.printer.Format(l) + "\n")
		columns = append(columns, render.Columns(strings.TrimRight(l.Label+l.Text, " ")))
	}
	return out.String(), columns
}
