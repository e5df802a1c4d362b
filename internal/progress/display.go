package progress

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/readyd/readyd/internal/render"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

const frameTime = 100 * time.Millisecond

// Display follows a wait: with a live table on a terminal, and elsewhere with
// one line for each change.
type Display struct {
	printer *render.Printer
	start   time.Time
	timeout time.Duration

	said map[[2]string]string // by role and node

	mu      sync.Mutex
	latest  []readiness.Tally
	stop    chan struct{}
	drawing sync.WaitGroup
}

// Start begins to show a wait that may take until timeout. Stop must follow.
func Start(p *render.Printer, timeout time.Duration) *Display {
	d := &Display{printer: p, start: time.Now(), timeout: timeout, said: map[[2]string]string{}, stop: make(chan struct{})}
	if p.Terminal {
		d.drawing.Go(d.animate)
	}
	return d
}

// Update shows how things stand. Calls must not overlap.
func (d *Display) Update(tallies []readiness.Tally) {
	if d.printer.Terminal {
		d.mu.Lock()
		d.latest = tallies
		d.mu.Unlock()
		return
	}
	var lines bytes.Buffer
	for _, t := range tallies {
		for _, a := range t.Answers {
			// The local agent's evidence is always too old at first, and soon replaced.
			if IsLocal(a) && a.Statement != nil && OutcomeOf(a.Err) == NoAnswer && time.Since(d.start) < time.Second/2 {
				continue
			}
			key, now := [2]string{a.Role, a.Node}, ""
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

// Stop takes the live table off the screen, and returns how long the wait took.
func (d *Display) Stop() time.Duration {
	close(d.stop)
	d.drawing.Wait()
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
