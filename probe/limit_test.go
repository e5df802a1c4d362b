package probe

import (
	"context"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
)

func loadLimits(t *testing.T, keys string, m measure) (l limits, err error) {
	types := Types{"gauge": {New: func(k *Keys) Checker {
		l = readLimits(k, "min", "max", m)
		return CheckFunc(func(context.Context, Input) Result { return Pass() })
	}}}
	path := saveFile(t, filepath.Join(t.TempDir(), "readyd.toml"), "[role.web.probe.p]\ntype = 'gauge'\n"+keys)
	_, err = config.Load(path, func(c *config.Config) { types.New(c.Roles[0].Probes[0], NewHost()) })
	return l, err
}

func TestLimits(t *testing.T) {
	none := math.NaN()
	for _, c := range []struct {
		keys            string
		unit            figureUnit
		earlier, figure float64
		cause, shown    string
	}{
		{"max = 5", plainNumber, none, 5, "", ""},
		{"max = 5", plainNumber, none, 5.00001, "it is 5, just over max = 5", ""},
		{"min = 42", plainNumber, none, 41, "it is 41, under min = 42", ""},
		{"max = '1%'", plainNumber, none, 0.3, "it is 0.3, over max = 0.01", ""},
		{"max = '1GiB'", inBytes, none, 3 << 29, "it is 1.5 GiB, over max = 1 GiB", ""},
		{"max = 0.25", inSeconds, none, 1, "it is 1s, over max = 250ms", ""},
		{"max = '2x'", plainNumber, none, 1e9, "", "none (no earlier figure)"},
		{"max = '2X'", plainNumber, 10, 20, "", "20 (2x the last good 10)"},
		{"max = '2x'", plainNumber, 10, 21, "over max = 20 (2x the last good 10)", "20 (2x the last good 10)"},
		{"max = '2x'", plainNumber, 0, 1, "list a number beside the multiple", "0 (2x the last good 0)"},
		{"max = '2x'", plainNumber, -10, -10, "", "0 (2x the last good -10)"},
		{"min = '0.5x'", plainNumber, 10, 4, "under min = 5", ""},
		{"min = [3, '0.5x']", plainNumber, 10, 4, "", ""},
		{"max = [0.01, '2x']", plainNumber, none, 0.3, "over max = 0.01", "0.01 (no earlier figure)"},
		{"max = [0.01, '2x']", plainNumber, 0, 0.01, "", "0.01"},
		{"max = [0.01, '2x']", plainNumber, 0.02, 0.03, "", "0.04 (2x the last good 0.02)"},
	} {
		l, err := loadLimits(t, c.keys, measure{name: "figure", words: "it", unit: c.unit})
		succeeds(t, err)
		var in Input
		if !math.IsNaN(c.earlier) {
			in.LastGood = l.judge(Pass(), c.earlier, in).Figure
		}
		r := l.judge(Pass(), c.figure, in)
		if (r.Outcome == readiness.Pass) != (c.cause == "") || !strings.Contains(r.Cause, c.cause) ||
			r.Values["max"] != c.shown || r.Values["figure"] == "" || r.Figure.Value != c.figure {
			t.Errorf("%+v gave %+v", c, r)
		}
	}
}

func TestLimitIgnoresAFigureOfSomethingElse(t *testing.T) {
	before, _ := loadLimits(t, "max = '2x'", measure{name: "figure", of: []string{"a"}})
	after, _ := loadLimits(t, "max = '2x'", measure{name: "figure", of: []string{"b"}})
	in := Input{LastGood: before.judge(Pass(), 1, Input{}).Figure}
	if r := after.judge(Pass(), 100, in); r.Outcome != readiness.Pass || !strings.Contains(r.Values["max"], "no earlier") {
		t.Errorf("gave %+v", r)
	}
	if r := after.judge(Pass(), math.NaN(), in); r.Outcome != readiness.Unknown || r.Figure.Of != "" {
		t.Errorf("NaN gave %+v", r)
	}
}

func TestMistakesInLimits(t *testing.T) {
	for keys, want := range map[string]string{
		"max = ''": "max is empty", "max = []": "max is empty", "max = nan": "not a number", "max = '0,01'": "not a number",
		"max = '0x'": "not a multiple", "max = 'x2'": `as in "2x"`, "max = true": "write a number", "min = 2\nmax = 1": "swap them",
	} {
		if _, err := loadLimits(t, keys, measure{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", keys, err, want)
		}
	}
}
