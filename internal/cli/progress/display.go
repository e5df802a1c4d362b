package progress

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/readyd/readyd/internal/cli/render"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

const (
	frameTime = 100 * time.Millisecond
	// staleTime is how long the local agent has to replace old evidence before that is worth a line.
	staleTime = 500 * time.Millisecond
)

// Display follows a wait: with a live table on a terminal, and elsewhere with
// one line for each change.
type Display struct {
	printer *render.Printer
	start   time.Time
	timeout time.Duration

	mu      sync.Mutex
	said    map[[2]string]string    // by role and node
	stale   map[[2]string]time.Time // since when the local agent's evidence is too old
	latest  []readiness.Tally
	stop    chan struct{}
	drawing sync.WaitGroup
}

// Start begins to show a wait that may take until timeout. Stop must follow.
func Start(p *render.Printer, timeout time.Duration) *Display {
	d := &Display{
		printer: p, start: time.Now(), timeout: timeout,
		said: map[[2]string]string{}, stale: map[[2]string]time.Time{}, stop: make(chan struct{}),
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
	var lines bytes.Buffer
	for _, t := range d.latest {
		for _, a := range t.Answers {
			key, now := [2]string{a.Role, a.Node}, ""
			if IsLocal(a) && d.brieflyStale(key, a) {
				continue
			}
			if a.Err != nil {
				now = a.Err.Error()
			}
			if before, ok := d.said[key]; a.Heard() && (!ok || before != now) {
				d.said[key] = now
				fmt.Fprintf(&lines, "%6.1fs  %s: %s\n", time.Since(d.start).Seconds(), Subject(a), words(a))
			}
		}
	}
	if lines.Len() > 0 {
		_, _ = lines.WriteTo(d.printer) // the exit code is what counts
	}
}

// brieflyStale reports whether an answer of the local agent is best left unsaid for now. Its
// evidence is too old at first, and may be again as the role turns ready, but is soon replaced.
func (d *Display) brieflyStale(key [2]string, a readiness.Answer) bool {
	if a.Statement == nil || OutcomeOf(a.Err) != NoAnswer {
		delete(d.stale, key)
		return false
	}
	if _, ok := d.stale[key]; !ok {
		d.stale[key] = time.Now()
		time.AfterFunc(staleTime, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.printChanges()
		})
	}
	return time.Since(d.stale[key]) < staleTime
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
	var height int
	erase := func() string {
		if height == 0 {
			return ""
		}
		return fmt.Sprintf("\r\x1b[%dA\x1b[J", height)
	}
	for {
		select {
		case <-d.stop:
			fmt.Fprint(d.printer, erase())
			return
		case <-ticker.C:
		}
		if frame, lines := d.frame(d.size()); frame != shown {
			fmt.Fprint(d.printer, erase()+frame)
			shown, height = frame, lines
		}
	}
}

func (d *Display) size() (width, height int) {
	if file, ok := d.printer.Writer.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
	}
	return 80, 24
}

func (d *Display) frame(width, height int) (frame string, lines int) {
	d.mu.Lock()
	tallies := d.latest
	d.mu.Unlock()
	clock := fmt.Sprintf("waited %s of %s", time.Since(d.start).Truncate(time.Second), text.Duration(d.timeout))
	var out bytes.Buffer
	// One line is for the clock and one for the cursor: a table that scrolls cannot be erased.
	for _, l := range append(table(tallies, height-2), line{text: clock, colour: render.Faint}) {
		out.WriteString(l.paint(d.printer, width-1) + "\n")
		lines++
	}
	return out.String(), lines
}
