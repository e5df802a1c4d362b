// Package logline tells what the lines of a log say, with no format given: a
// request and its answer, an error with its stack trace, or a worker's death.
//
// github.com/coroot/logparser 1.4 gives a bare stack trace no level, reads no
// requests, and joins lines on a timer, which does not suit the reading of a past.
package logline

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Level is how grave a message is.
type Level uint8

// The levels. Notices and lines that name no level are Routine.
const (
	Routine Level = iota
	Warning
	Error
)

// Event is one message, which may have taken many lines.
type Event struct {
	// Request has a Status if the message is a line of an access log.
	Request Request
	Level   Level
	// Message is the message's text. For a stack trace it is the line that names the exception.
	Message string
	// Crash means that the message tells of a process that died of a fault or for memory.
	Crash bool
}

// maxMessage is how much of a line is searched for words.
const maxMessage = 400

// Reader turns the lines of one log into events.
type Reader struct {
	// held is a warning or an error that a stack trace may yet follow.
	held    Event
	holding bool
	// traced means that held has a stack trace, and inTraceback that it is
	// Python's, whose last line is yet to come.
	traced, inTraceback bool
	// chained means that Python has announced a further traceback of the same error.
	chained bool
}

// Add takes the next line, and calls emit for each event that is complete.
func (r *Reader) Add(line string, emit func(Event)) {
	if strings.TrimSpace(line) == "" || r.joins(line, emit) {
		return
	}
	e := parse(line)
	if r.inTraceback && e.Request.Status != 0 { // another worker's line
		emit(e)
		return
	}
	r.flush(emit)
	if e.Level == Routine || e.Request.Status != 0 {
		emit(e)
		return
	}
	r.held, r.holding = e, true
}

// Pause says that no more lines are there for now.
func (r *Reader) Pause(emit func(Event)) {
	if !r.inTraceback {
		r.flush(emit)
	}
}

func (r *Reader) flush(emit func(Event)) {
	if r.holding {
		emit(r.held)
	}
	*r = Reader{}
}

// joins takes in a line that is part of a stack trace, and reports whether it was.
func (r *Reader) joins(line string, emit func(Event)) bool {
	switch {
	case strings.HasPrefix(line, "Traceback (most recent call last)"):
		if r.traced && !r.chained {
			r.flush(emit)
		}
		if !r.holding {
			r.held, r.holding = Event{Level: Error, Message: line}, true
		}
		r.traced, r.inTraceback, r.chained = true, true, false
	case strings.HasPrefix(line, "During handling of the above"), strings.HasPrefix(line, "The above exception was"):
		r.chained = true
	case r.traced && strings.HasPrefix(line, "Node.js v"): // its last words, after an exception that nobody caught
		r.held.Crash = true
	case isFrame(line):
		r.traced = r.holding
	case r.inTraceback && startsWithName(line), r.holding && !r.traced && !namesException(r.held.Message) && namesException(line):
		r.held.Message, r.traced, r.inTraceback = cut(line), true, false
	default:
		return false
	}
	return true
}

func isFrame(line string) bool {
	if line[0] == '\t' || strings.HasPrefix(line, "  ") {
		return true
	}
	for _, start := range [...]string{"Caused by: ", "goroutine ", "created by ", "Stack trace:"} {
		if strings.HasPrefix(line, start) {
			return true
		}
	}
	return line == "}" || len(line) > 1 && line[0] == '#' && isDigit(line[1])
}

// startsWithName is true of "shop.Sold: out" and of "StopIteration".
func startsWithName(line string) bool {
	name, _, _ := strings.Cut(line, ": ")
	return name != "" && isLetter(name[0]) && !strings.ContainsFunc(name, func(r rune) bool {
		return r > 'z' || !isLetter(byte(r)) && !isDigit(byte(r)) && r != '.' && r != '_' && r != '$'
	})
}

// namesException is true of a line that starts as "java.io.IOException: " or "TypeError: " does.
func namesException(line string) bool {
	name, _, _ := strings.Cut(line, ": ")
	return startsWithName(line) && (strings.HasSuffix(name, "Error") || strings.HasSuffix(name, "Exception"))
}

func parse(line string) (e Event) {
	if line[0] == '{' && gjson.Valid(line) {
		e = parseJSON(line)
	} else {
		e = parseText(line)
	}
	if e.Request.Status == 0 {
		lower := strings.ToLower(e.Message)
		e.Crash = tellsOfCrash(lower)
		if e.Level == Error && (blamesClient(lower) || relaysNotice(lower)) {
			e.Level = Warning
		} else if e.Level == Warning && hostRefuses(lower) {
			e.Level = Error
		}
	}
	if e.Level == Error && e.Request.Status/100 == 4 {
		e.Level = Warning
	}
	return e
}

func parseText(line string) Event {
	e := Event{Message: cut(line)}
	level, end := levelIn(e.Message)
	if end > 0 {
		// What comes before the level is the time, the host and the like.
		e.Level, e.Message = level, cut(line[end:])
	}
	request, isRequest := requestIn(line)
	switch {
	case isRequest:
		e.Request = request
	case end == 0 && (namesException(line) || soundsLikeFailure(strings.ToLower(e.Message))):
		e.Level = Error
	}
	return e
}

func cut(line string) string { return line[:min(len(line), maxMessage)] }

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}
