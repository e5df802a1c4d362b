package journal

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	systemdunit "github.com/coreos/go-systemd/v22/unit"
)

// Limiter works out when journald may be dropping a unit's lines. journald itself
// says so only with the first line that it lets through again.
type Limiter struct {
	limits map[string]limit // by unit
	pools  map[pool][]second
}

// limit is the least that journald allows. With room on the disk it allows up to six times as much.
type limit struct {
	burst    int
	interval time.Duration
}

// pool is the lines that share an allowance.
type pool struct {
	unit     string
	priority int
}

type second struct {
	last  time.Time
	lines int
}

// NewLimiter reads journald's settings.
func NewLimiter(units Units) *Limiter {
	l := &Limiter{limits: map[string]limit{}, pools: map[pool][]second{}}
	for _, u := range units {
		own := configuredLimit(u.namespace)
		l.limits[u.Name] = limit{cmp.Or(u.burst, own.burst), cmp.Or(u.interval, own.interval)}
	}
	return l
}

// Interval is how far back lines count against any of the limits.
func (l *Limiter) Interval() (longest time.Duration) {
	for _, limit := range l.limits {
		longest = max(longest, limit.interval)
	}
	return longest
}

// Note takes in the next entry.
func (l *Limiter) Note(e Entry) {
	limit := l.limits[e.Unit]
	if limit.burst == 0 || limit.interval == 0 {
		return
	}
	// Emergency, alert and critical share a pool, and so do notice and info.
	key := pool{e.Unit, max(e.Priority, 2)}
	if key.priority == 5 {
		key.priority = 6
	}
	seconds := l.pools[key]
	if n := len(seconds); n > 0 && seconds[n-1].last.Unix() == e.Time.Unix() {
		seconds[n-1] = second{e.Time, seconds[n-1].lines + 1}
		return
	}
	seconds = slices.DeleteFunc(seconds, func(s second) bool { return e.Time.Sub(s.last) > limit.interval })
	l.pools[key] = append(seconds, second{e.Time, 1})
}

// MayDrop reports whether lines from before a moment may have been dropped without a word so far.
func (l *Limiter) MayDrop(before time.Time) bool {
	for key, seconds := range l.pools {
		lines := 0
		for _, s := range seconds {
			lines += s.lines
		}
		if lines >= l.limits[key.unit].burst && seconds[len(seconds)-1].last.Before(before) {
			return true
		}
	}
	return false
}

func configuredLimit(namespace string) limit {
	name := "journald.conf"
	if namespace != "" {
		name = "journald@" + namespace + ".conf"
	}
	// Of files with one name the last folder's counts, and drop-ins come after the main file.
	files := map[string]string{}
	for _, folder := range []string{"/usr/lib/systemd", "/usr/local/lib/systemd", "/run/systemd", "/etc/systemd"} {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			files[""] = filepath.Join(folder, name)
		}
		dropIns, _ := filepath.Glob(filepath.Join(folder, name+".d", "*.conf"))
		for _, path := range dropIns {
			files[filepath.Base(path)] = path
		}
	}
	found := limit{burst: 10_000, interval: 30 * time.Second}
	for _, key := range slices.Sorted(maps.Keys(files)) {
		content, _ := os.ReadFile(files[key]) // journald, too, goes on without it
		found = found.with(string(content))
	}
	return found
}

func (l limit) with(settings string) limit {
	options, _ := systemdunit.DeserializeOptions(strings.NewReader(settings))
	for _, o := range options {
		switch o.Name {
		case "RateLimitBurst":
			if n, err := strconv.Atoi(o.Value); err == nil {
				l.burst = n
			}
		case "RateLimitIntervalSec", "RateLimitInterval":
			l.interval = parseSpan(o.Value)
		}
	}
	return l
}

// parseSpan reads a time as systemd writes it, such as "1min 30s". It takes one that
// it cannot read for an hour, which errs towards doubt.
func parseSpan(s string) time.Duration {
	if s == "" {
		return 0
	}
	if seconds, err := strconv.Atoi(s); err == nil {
		return time.Duration(seconds) * time.Second
	}
	d, err := time.ParseDuration(strings.NewReplacer(" ", "", "min", "m", "sec", "s").Replace(s))
	if err != nil {
		return time.Hour
	}
	return d
}
