package probe

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

// measure describes the figure that a probe's limits apply to.
type measure struct {
	// name is the value that the figure is published as: "memory".
	name string
	// words start a cause: "the memory in use".
	words string
	unit  figureUnit
	// of lists the settings that give the figure its meaning, such as a unit's name
	// or a query. After an edit of one, earlier figures do not count. No secrets.
	of []string
	// negatable means that a figure outside the limits is a clear no. See [No].
	negatable bool
}

// figureUnit says how the numbers of a limit are written.
type figureUnit uint8

const (
	plainNumber figureUnit = iota
	inBytes
	inSeconds
)

func (u figureUnit) parse(s string) (float64, error) {
	switch u {
	case inBytes:
		n, err := text.ParseSize(s)
		return float64(n), err
	case inSeconds:
		d, err := text.ParseDuration(s)
		return d.Seconds(), err
	}
	return text.ParseNumber(s)
}

func (u figureUnit) format(n float64) string {
	switch {
	case u == inBytes:
		return text.Size(int64(n))
	case u == inSeconds && n < 0.01:
		return time.Duration(n * 1e9).Round(10 * time.Microsecond).String()
	case u == inSeconds:
		return text.Duration(time.Duration(n * 1e9))
	}
	return text.Number(n)
}

// limits holds a figure between a lower and an upper limit, either of which may be unset.
type limits struct {
	measure
	id       string // the Of of its figures
	min, max limit
}

// limit is one key: numbers, and multiples of the last good deployment's figure.
type limit struct {
	key string
	// side is 1 for an upper limit and -1 for a lower one, so that side*n grows with leniency.
	side             float64
	fixed, multiples []float64
	// noise is the least that an upper multiple allows over the earlier figure.
	noise float64
}

// readLimits reads the keys of a lower and an upper limit. Either may be "", for
// a type that has no such key.
func readLimits(t *Keys, minKey, maxKey string, m measure) limits {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", m.of))
	l := limits{
		measure: m,
		id:      fmt.Sprintf("%s:%x", m.name, sum[:6]),
		min:     readLimit(t, minKey, -1, m.unit),
		max:     readLimit(t, maxKey, 1, m.unit),
	}
	low, high := l.min.given(Figure{}), l.max.given(Figure{})
	if len(l.min.multiples)+len(l.max.multiples) == 0 && low.value > high.value {
		t.Errorf(minKey, "%s is over %s, so nothing could pass; swap them", minKey, maxKey)
	}
	return l
}

func readLimit(t *Keys, key string, side float64, unit figureUnit) limit {
	l := limit{key: key, side: side}
	if key == "" {
		return l
	}
	refuseEmpty(t, key)
	for _, item := range t.Amounts(key) {
		if factor, isMultiple := strings.CutSuffix(strings.ToLower(item), "x"); isMultiple {
			n, err := text.ParseNumber(factor)
			if err != nil || n <= 0 {
				t.Errorf(key, `%s: %q is not a multiple; write a number over 0 and an x, as in "2x"`, key, text.Cut(item, 40))
			}
			l.multiples = append(l.multiples, n)
			continue
		}
		n, err := unit.parse(item)
		if err != nil {
			t.Errorf(key, `%s: %v, or a multiple of the last good deployment's figure, as in "2x"`, key, err)
		}
		l.fixed = append(l.fixed, n)
	}
	if len(l.multiples) > 0 && len(l.fixed) == 0 && countsEvents(t) {
		example := `["1%", "2x"]`
		if !t.Has("per") {
			example = `[5, "2x"]`
		} else if side < 0 {
			example = `["90%", "0.95x"]`
		}
		t.Errorf(key, "%s is only a multiple, which is no limit at the first deployment, and 0 after a figure of 0; list a number beside it, as in %[1]s = %s", key, example)
	}
	return l
}

// countsEvents reports whether the figure is a share, or a log's number of bad lines.
// Either may be 0 in a sound release, unlike a rate of work or a mean time or size.
func countsEvents(t *Keys) bool {
	_, notPeriod := text.ParseDuration(t.Written("per"))
	isMean := regexp.MustCompile(`^[\w:]*_(sum|(seconds|bytes)(_total)?)\b`).MatchString(strings.TrimSpace(t.Written("select")))
	return t.probe.Type == "log" || t.Has("per") && notPeriod != nil && !isMean
}

func (l limit) isSet() bool { return len(l.fixed)+len(l.multiples) > 0 }

func (l limits) isSet() bool { return l.min.isSet() || l.max.isSet() }

// bound is what a limit comes to in one deployment.
type bound struct {
	key string
	// value is infinite if there is no limit.
	value float64
	// factor is the multiple of earlier that counted, or 0 if none did.
	factor, earlier float64
	// noisy means that value includes the limit's noise.
	noisy bool
}

// given returns the most lenient item. A multiple of an earlier 0 is 0: were it
// no limit, anything could follow a flawless release.
func (l limit) given(earlier Figure) bound {
	b := bound{key: l.key, value: math.Inf(int(l.side))}
	offer := func(value, factor float64, noisy bool) {
		if math.IsInf(b.value, 0) || l.side*value > l.side*b.value {
			b = bound{l.key, value, factor, earlier.Value, noisy}
		}
	}
	for _, n := range l.fixed {
		offer(n, 0, false)
	}
	for _, factor := range l.multiples {
		switch {
		case earlier.Of == "":
		case earlier.Value < 0: // "2x" is above the figure, whatever its sign
			offer((2-factor)*earlier.Value, factor, false)
		default:
			offer(factor*earlier.Value, factor, false)
			if l.noise > 0 { // "0.5x" still asks for half
				offer(min(factor, 1)*earlier.Value+l.noise, min(factor, 1), true)
			}
		}
	}
	return b
}

// earlier returns the last good deployment's figure, if it measured the same thing.
func (l limits) earlier(in Input) Figure {
	if in.LastGood.Of != l.id {
		return Figure{}
	}
	return in.LastGood
}

// bounds returns what the limits come to in this deployment.
func (l limits) bounds(in Input) (low, high bound) {
	return l.min.given(l.earlier(in)), l.max.given(l.earlier(in))
}

// judge adds the figure to r, and fails a passing r if the figure is outside the
// limits. A size is in bytes, and a duration in seconds.
func (l limits) judge(r Result, figure float64, in Input) Result {
	r = l.publish(r, figure, in)
	if r.Outcome != readiness.Pass {
		return r
	}
	low, high := l.bounds(in)
	switch {
	case math.IsNaN(figure):
		r.Outcome, r.Cause = readiness.Unknown, l.words+" is not a number"
	case figure > high.value:
		r.Outcome, r.Cause, r.clearNo = readiness.Fail, l.breach(figure, high), l.negatable
	case figure < low.value:
		r.Outcome, r.Cause, r.clearNo = readiness.Fail, l.breach(figure, low), l.negatable
	}
	return r
}

// publish adds the figure to r, and what each multiple comes to, without judging.
func (l limits) publish(r Result, figure float64, in Input) Result {
	if !math.IsNaN(figure) && !math.IsInf(figure, 0) {
		r.Figure = Figure{Of: l.id, Value: figure}
		r = withValue(r, l.name, l.unit.format(figure))
	}
	for _, side := range []limit{l.min, l.max} {
		if len(side.multiples) == 0 {
			continue
		}
		b := side.given(l.earlier(in))
		switch {
		case math.IsInf(b.value, 0):
			r = withValue(r, side.key, "none (no earlier figure)")
		case l.earlier(in).Of == "":
			r = withValue(r, side.key, l.describe(b)+" (no earlier figure)")
		default:
			r = withValue(r, side.key, l.describe(b))
		}
	}
	return r
}

// breach words a figure that is beyond b.
func (l limits) breach(figure float64, b bound) string {
	side, shown := "over", l.unit.format(figure)
	if figure < b.value {
		side = "under"
	}
	if shown == l.unit.format(b.value) {
		side = "just " + side
	}
	cause := fmt.Sprintf("%s is %s, %s %s = %s", cmp.Or(l.words, l.name), shown, side, b.key, l.describe(b))
	if b.factor != 0 && b.earlier == 0 {
		cause += "; list a number beside the multiple to allow for that"
	}
	return cause
}

func (l limits) describe(b bound) string {
	if b.factor == 0 {
		return l.unit.format(b.value)
	}
	why := "the last good " + l.unit.format(b.earlier)
	if !b.noisy || b.factor != 1 {
		why = text.Number(b.factor) + "x " + why
	}
	if b.noisy {
		why += ", and " + l.unit.format(l.max.noise) + " for noise"
	}
	return fmt.Sprintf("%s (%s)", l.unit.format(b.value), why)
}
