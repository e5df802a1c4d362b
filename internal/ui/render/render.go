// Package render writes verdicts for people to read.
package render

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/term"
)

// Colour is an ANSI colour code.
type Colour string

// The colours in use. Cyan is for what is sound, but not yet proven.
const (
	Green  Colour = "32"
	Cyan   Colour = "36"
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
	// Width is where lines wrap: at the screen's edge, or else at $COLUMNS. Without
	// either it is 0, and a cause stays on one line for grep to find.
	Width  int
	colour bool
}

// New returns a Printer for w.
func New(w io.Writer) *Printer {
	p := &Printer{Writer: w}
	f, ok := w.(interface{ Fd() uintptr })
	if ok && term.IsTerminal(int(f.Fd())) {
		p.Terminal = os.Getenv("TERM") != "dumb"
		p.Width, _ = p.Size()
	} else {
		p.Width, _ = strconv.Atoi(os.Getenv("COLUMNS")) // what is no number sets no width
	}
	p.colour = p.Terminal && os.Getenv("NO_COLOR") == ""
	return p
}

// Size returns the screen's present size, or the usual one.
func (p *Printer) Size() (width, height int) {
	if f, ok := p.Writer.(interface{ Fd() uintptr }); ok {
		if width, height, err := term.GetSize(int(f.Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
	}
	return 80, 24
}

// Paint colours s, where colour is allowed.
func (p *Printer) Paint(c Colour, s string) string {
	if !p.colour || c == "" || s == "" {
		return s
	}
	return "\x1b[" + string(c) + "m" + s + "\x1b[0m"
}
