package gather

import (
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/traffic/compare"
	"github.com/readyd/readyd/internal/traffic/compare/logline"
)

// maxLine is how much of a line is read.
const maxLine = 16 << 10

// counter turns the lines of one log into the counts of a program's Log.
type counter struct {
	log *compare.Log
	// start is that of the Log. An earlier line only makes its kind of error known.
	start time.Time
	// asked are the paths that readyd requests.
	asked []string
	// guessed means that the lines' times are guesses, which show nothing of how steadily they came.
	guessed bool

	reader logline.Reader
	// namesReadyd means that the log tells readyd's requests by their user agent.
	namesReadyd bool
	// line and at are of the latest line.
	line string
	at   float64
}

func (c *counter) add(text []byte, at time.Time) {
	size := len(text) + 1
	text = text[:min(len(text), maxLine)]
	if isBinary(text) {
		return
	}
	c.line, c.at = string(text), at.Sub(c.start).Seconds()
	if c.at >= 0 {
		c.log.Bytes += float64(size)
	}
	c.reader.Add(c.line, c.count)
}

// pause says that no more lines are there for now.
func (c *counter) pause() { c.reader.Pause(c.count) }

func (c *counter) count(e logline.Event) {
	switch {
	case c.at < 0:
		c.log.AddEarlier(e)
	case e.Request.Status != 0:
		c.log.Add(e, c.at, !c.isCheck(e.Request) && !c.guessed)
	case e.Level != logline.Routine || e.Crash || !c.guessed:
		c.log.Add(e, c.at, false)
	}
}

func (c *counter) isCheck(r logline.Request) bool {
	if strings.Contains(c.line, `"readyd`) {
		c.namesReadyd = true
		return true
	}
	path, _, _ := strings.Cut(r.Path, "?")
	return r.IsCheck(c.line) || !c.namesReadyd && slices.Contains(c.asked, path)
}
