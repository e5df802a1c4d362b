package compare

import (
	"os"
	"testing"

	"github.com/readyd/readyd/readiness"
)

func FuzzAnyStoredFiguresCanBeJudged(f *testing.F) {
	sample, err := os.ReadFile("../../../testdata/stored/compare-1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(sample))
	f.Add(`{"version":1,"programs":[{"name":"shop","trees":[{}],"log":{"journal":true,"users":{"count":99},"routes":{"":{"count":9}}}}]}`)
	f.Fuzz(func(t *testing.T, form string) {
		before, err := Decode(form)
		if err != nil {
			return
		}
		s := newScene()
		s.Before, s.AtStart, s.after.Log.Seconds = before, before, 5
		lines(&s.after.Log, always(answers("/order", 500, 0.1)+"ERROR no basket"))
		if rows := Judge(&s.Trial); len(rows) != len(readiness.Signals()) {
			t.Errorf("got %+v", rows)
		}
	})
}
