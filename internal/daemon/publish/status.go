package publish

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// lagLimit is how long a receiver may lack a change before the report is behind.
	lagLimit = time.Second
	// maxNamed bounds the roles that one log line names.
	maxNamed = 20
)

// Status says how one report is doing.
type Status struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Behind means that a delivery failed and has not been made good, or that the
	// receiver has lacked a change for more than a second.
	Behind      bool      `json:"behind"`
	BehindSince time.Time `json:"behind_since,omitzero"`
	// Failures counts the failed deliveries since the report was configured.
	Failures uint64 `json:"failures"`
	Error    string `json:"error,omitempty"`
}

// Status returns the state of each configured report, by name. One that was
// removed or pointed elsewhere is behind until its old destination has been told.
func (p *Publisher) Status() []Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := []Status{}
	for _, w := range p.workers {
		if !w.dropped {
			all = append(all, w.status())
		}
	}
	for _, w := range p.workers {
		if !w.dropped {
			continue
		}
		old := w.status()
		if !old.Behind {
			continue
		}
		old.Error = "its former destination may still say ready: " + old.Error
		if i := slices.IndexFunc(all, func(s Status) bool { return s.Name == old.Name }); i < 0 {
			all = append(all, old)
		} else if !all[i].Behind {
			all[i].Behind, all[i].BehindSince, all[i].Error = true, old.BehindSince, old.Error
		}
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (w *worker) status() Status {
	status := Status{Name: w.report.Config.Name, Type: w.report.Type, Failures: w.failures}
	var firstFailing *slot
	now, lacking := time.Now(), 0
	since := now
	for _, s := range w.slots {
		if !s.lackingSince.IsZero() {
			lacking++
			since = earlier(since, s.lackingSince)
		}
		if s.failures > 0 && (firstFailing == nil || s.failingSince.Before(firstFailing.failingSince)) {
			firstFailing = s
		}
	}
	stuck := slices.IndexFunc(w.callsTo(), func(c *call) bool { return c.stuck })
	switch {
	case firstFailing != nil:
		since, status.Error = earlier(since, firstFailing.failingSince), firstFailing.err.Error()
	case stuck >= 0: // such as a sweep, which holds up every refresh
		c := w.callsTo()[stuck]
		since, status.Error = earlier(since, c.stuckAt), c.stuckError().Error()
	case now.Sub(since) > lagLimit:
		status.Error = fmt.Sprintf("the receiver is slow or silent; changes not yet delivered: %d", lacking)
	default:
		return status
	}
	status.Behind, status.BehindSince = true, since.UTC()
	return status
}

// logLine is a line that waits for the lock to be released, since a log may block.
type logLine struct {
	level   zapcore.Level
	message string
	fields  []zap.Field
}

func (w *worker) log(level zapcore.Level, message string, fields ...zap.Field) {
	w.lines = append(w.lines, logLine{level, message, append([]zap.Field{zap.String("report", w.report.Config.Name)}, fields...)})
}

func (w *worker) flushLog() {
	if lines := w.lines; len(lines) > 0 {
		w.lines = nil
		w.unlocked(func() {
			for _, line := range lines {
				w.p.log.Log(line.level, line.message, line.fields...)
			}
		})
	}
}

// firstTime reports whether a trouble is new to the present outage, and so worth a warning.
func (w *worker) firstTime(trouble string) bool {
	if w.logged[trouble] || len(w.logged) >= maxLogged {
		return false
	}
	if w.logged == nil {
		w.logged = map[string]bool{}
	}
	w.logged[trouble] = true
	return true
}

// logUnsent says what a report that ends has left undone.
func (w *worker) logUnsent() {
	var unsent int
	var stale []string
	for role, s := range w.slots {
		if s.unsent() && role != "" {
			unsent++
			if s.maySayReady {
				stale = append(stale, role)
			}
		}
	}
	if unsent > 0 {
		slices.Sort(stale)
		w.log(zap.WarnLevel, "report stopped before its last word was delivered",
			zap.Int("roles", unsent), zap.Int("left_ready", len(stale)), zap.Strings("such_as", stale[:min(len(stale), maxNamed)]))
	}
}
