package compare

import (
	"cmp"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/traffic/compare/logline"
)

// The bounds of a Log's tables, while it counts and once it is stored.
const (
	maxRoutes, storedRoutes = 2000, 100
	maxKinds, storedKinds   = 256, 100
	maxChores, storedChores = 64, 16
	// latestKept is how many of a route's latest times are kept.
	latestKept = 8
)

// Log is what a program's logs said over some time.
type Log struct {
	// Files are those that it holds open to append to, and Journal means that it has a unit.
	Files   []string `json:"files,omitempty"`
	Journal bool     `json:"journal,omitempty"`
	// Unreadable says why lines may be missing, or is "".
	Unreadable string  `json:"unreadable,omitempty"`
	Seconds    float64 `json:"seconds,omitempty"`
	Bytes      float64 `json:"bytes,omitempty"`
	// Lost says why some lines of a trial are missing for good, as found out at LostAt.
	Lost   string  `json:"-"`
	LostAt float64 `json:"-"`

	// Users are the requests that came from no monitor.
	Users Pace    `json:"users,omitzero"`
	All   Answers `json:"all,omitzero"`
	// Routes is by a hash of each route and area.
	Routes map[string]Answers `json:"routes,omitempty"`
	// NoUnit means that the log gives the times of requests with no unit.
	NoUnit bool `json:"no_unit,omitempty"`

	Errors   Recurring `json:"errors,omitzero"`
	Crashes  Recurring `json:"crashes,omitzero"`
	Warnings float64   `json:"warnings,omitempty"`
	// Kinds are the kinds of errors. One that was seen only before these Seconds has a count of 0.
	Kinds map[logline.Kind]Recurring `json:"kinds,omitempty"`
	// Warned counts the kinds of warnings, which a later release may call errors.
	Warned map[logline.Kind]float64 `json:"warned,omitempty"`
	// Chores are the kinds of all other lines, such as a worker's "job done".
	Chores map[logline.Kind]Pace `json:"chores,omitempty"`
}

// Pace is how steadily something came.
type Pace struct {
	Count float64 `json:"count,omitempty"`
	// Gap is the longest time without one, up to Last, the time of the latest.
	Gap  float64 `json:"gap,omitempty"`
	Last float64 `json:"last,omitempty"`
}

func (p Pace) plus(at float64) Pace {
	return Pace{Count: p.Count + 1, Gap: max(p.Gap, at-p.Last), Last: max(p.Last, at)}
}

// longestGap includes the time from the last to the end.
func (p Pace) longestGap(end float64) float64 { return max(p.Gap, end-p.Last) }

// Answers is how requests were answered.
type Answers struct {
	Count float64 `json:"count,omitempty"`
	// Failed are 5xx, Refused 4xx, and Moved 3xx. Empty are a 200 with nothing in it.
	Failed  Recurring `json:"failed,omitzero"`
	Refused Recurring `json:"refused,omitzero"`
	Moved   Recurring `json:"moved,omitzero"`
	Empty   Recurring `json:"empty,omitzero"`
	// Detoured counts the GETs among Moved that were redirected only for now.
	Detoured float64 `json:"-"`
	// Users is as in [Log], and is kept only for a route.
	Users Pace `json:"users,omitzero"`
	// Bytes sums the lengths of those that were served.
	Bytes float64 `json:"bytes,omitempty"`
	// Took counts the times of those that were served, by their [step].
	Took map[int]float64 `json:"took,omitempty"`

	Name   string    `json:"-"`
	Latest []float64 `json:"-"`
	// Last is when a route was last asked for.
	Last float64 `json:"-"`
}

func (a Answers) served() float64 {
	return a.Count - a.Failed.Count - a.Refused.Count - a.Moved.Count - a.Empty.Count
}

// step sorts times into bands, each of which ends 1.41 times as late as the one before.
func step(took float64) int { return int(math.Ceil(2 * math.Log2(min(max(took, 1e-6), 1e12)))) }

func stepEnd(step int) float64 { return math.Exp2(float64(step) / 2) }

func (a Answers) plus(r logline.Request, at float64) Answers {
	const movedPermanently, notModified, permanentRedirect = 301, 304, 308
	const gone, tooManyRequests, clientGaveUp = 410, 429, 499
	switch {
	case r.Status == gone || r.Status == tooManyRequests: // the server means these
		return a
	case r.Status >= clientGaveUp:
		a.Failed = a.Failed.plus(at, "")
	case r.Status >= 400:
		a.Refused = a.Refused.plus(at, "")
	case r.Status >= 300 && r.Status != notModified:
		a.Moved = a.Moved.plus(at, "")
		if r.Method == "GET" && r.Status != movedPermanently && r.Status != permanentRedirect {
			a.Detoured++
		}
	case r.Status == 200 && r.Method == "GET" && r.Sized && holdsNothing(r.Bytes):
		a.Empty = a.Empty.plus(at, "")
	default:
		a.Bytes += float64(min(max(r.Bytes, 0), math.MaxInt32))
	}
	a.Count++
	if r.Took.Known && r.Status >= 200 && r.Status < 400 {
		if a.Took == nil {
			a.Took = map[int]float64{}
		}
		a.Took[step(r.Took.Value)]++
		if len(a.Latest) == latestKept {
			a.Latest = slices.Delete(a.Latest, 0, 1)
		}
		a.Latest = append(a.Latest, r.Took.Value)
	}
	return a
}

// holdsNothing reports whether a body's length is that of [] or of none. nginx counts the wrapping too.
func holdsNothing(bytes int64) bool {
	const chunked, gzipped, both = 5, 20, 31
	return bytes <= chunked || bytes == gzipped || bytes == both
}

// NewLog returns a Log that counts under the routes and kinds of an earlier one, and
// so has room for those however many others come. The earlier one may be empty.
func NewLog(earlier *Log) Log {
	l := Log{Routes: map[string]Answers{}, Kinds: map[logline.Kind]Recurring{}, Chores: map[logline.Kind]Pace{}}
	l.Warned = map[logline.Kind]float64{}
	for key := range earlier.Routes {
		l.Routes[key] = Answers{}
	}
	for kind := range earlier.Chores {
		l.Chores[kind] = Pace{}
	}
	l.ForgetErrors(earlier)
	return l
}

// ForgetErrors starts the count of errors anew, under the kinds of an earlier Log.
func (l *Log) ForgetErrors(earlier *Log) {
	l.Errors, l.Crashes = Recurring{}, Recurring{}
	clear(l.Kinds)
	for kind := range earlier.Kinds {
		l.Kinds[kind] = Recurring{}
	}
}

// Add counts an event, at a time from the start of the Log. byUser is for a request that no monitor made.
func (l *Log) Add(e logline.Event, at float64, byUser bool) {
	if e.Request.Status != 0 {
		l.addRequest(e.Request, at, byUser)
	}
	switch {
	case e.Crash:
		l.Crashes = l.Crashes.plus(at, e.Message)
	case e.Level == logline.Error:
		l.Errors = l.Errors.plus(at, e.Message)
		if kind, ok := place(l.Kinds, logline.KindOf(e.Message), maxKinds); ok {
			l.Kinds[kind] = l.Kinds[kind].plus(at, e.Message)
		}
	case e.Request.Status != 0:
	case e.Level == logline.Warning:
		l.Warnings++
		if kind, ok := place(l.Warned, logline.KindOf(e.Message), maxChores); ok {
			l.Warned[kind]++
		}
	default:
		if kind, ok := place(l.Chores, logline.KindOf(e.Message), maxChores); ok {
			l.Chores[kind] = l.Chores[kind].plus(at)
		}
	}
}

// AddEarlier notes an event from before the Log's start, so that its kind of error is not new.
func (l *Log) AddEarlier(e logline.Event) {
	if e.Level != logline.Error || e.Crash {
		return
	}
	if kind, ok := place(l.Kinds, logline.KindOf(e.Message), maxKinds/2); ok {
		l.Kinds[kind] = Recurring{Count: l.Kinds[kind].Count}
	}
}

// place returns the key under which a kind counts, or false if the table has no room for it.
func place[T any](table map[logline.Kind]T, kind logline.Kind, room int) (logline.Kind, bool) {
	if _, known := table[kind]; known {
		return kind, true
	}
	nearest := logline.Kind("")
	for other := range table {
		if other > nearest && other.Resembles(kind) {
			nearest = other
		}
	}
	return cmp.Or(nearest, kind), nearest != "" || len(table) < room
}

func (l *Log) addRequest(r logline.Request, at float64, byUser bool) {
	l.All = l.All.plus(r, at)
	l.NoUnit = l.NoUnit || r.Took.NoUnit
	// A stranger's guesses show nothing of whether the service works.
	byUser = byUser && r.Status/100 != 4
	if byUser {
		l.Users = l.Users.plus(at)
	}
	route, area := r.Route()
	for _, name := range [...]string{route, area} {
		key := routeKey(name)
		a, known := l.Routes[key]
		// Paths that do not exist may take only some of the room.
		full := len(l.Routes) >= maxRoutes || len(l.Routes) >= maxRoutes/4 && r.Status/100 == 4
		if name == "" || !known && full {
			continue
		}
		a.Name, a.Last = cmp.Or(a.Name, name), max(a.Last, at)
		if byUser {
			a.Users = a.Users.plus(at)
		}
		l.Routes[key] = a.plus(r, at)
	}
}

// routeKey starts with + for an area, whose requests are also counted under their routes.
func routeKey(name string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name))
	key := strconv.FormatUint(uint64(hash.Sum32()), 36)
	if strings.HasSuffix(name, "/...") {
		return "+" + key
	}
	return key
}

func isArea(key string) bool { return strings.HasPrefix(key, "+") }

// Trim keeps only the most used routes and kinds, so that the stored form stays small.
func (l *Log) Trim() {
	keepMost(l.Routes, storedRoutes, func(a Answers) float64 { return a.Count - a.Refused.Count })
	keepMost(l.Kinds, storedKinds, func(r Recurring) float64 { return r.Count })
	keepMost(l.Warned, storedChores, func(count float64) float64 { return count })
	keepMost(l.Chores, storedChores, func(p Pace) float64 { return p.Count })
}

func keepMost[K cmp.Ordered, T any](table map[K]T, most int, weight func(T) float64) {
	keys := slices.SortedFunc(maps.Keys(table), func(a, b K) int {
		return cmp.Or(cmp.Compare(weight(table[b]), weight(table[a])), cmp.Compare(a, b))
	})
	for _, key := range keys[min(most, len(keys)):] {
		delete(table, key)
	}
}

func (l *Log) offered() bool { return l.Journal || len(l.Files) > 0 }

// rate returns a count for each second.
func (l *Log) rate(count float64) float64 { return count / max(l.Seconds, 1) }
