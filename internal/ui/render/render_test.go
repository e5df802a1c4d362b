package render

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/readyd/readyd/readiness"
)

func TestValuesStandApartFromACause(t *testing.T) {
	var out strings.Builder
	values := map[string]string{"members": "1", "leader": "a"}
	New(&out).Print(Probes(&readiness.Statement{Probes: []readiness.Probe{
		{Name: "a", Type: "quorum", Result: readiness.Fail, Cause: "2 are needed", Values: values},
		{Name: "b", Type: "quorum", Result: readiness.Pass, Values: values},
	}})...)
	if want := "  fail  a  quorum  2 are needed [leader=a members=1]\n  pass  b  quorum  leader=a members=1\n"; out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}

func TestAFailureLeadsWithItsRootAndFitsTheScreen(t *testing.T) {
	var out strings.Builder
	(&Printer{Writer: &out, Width: 60}).Statement("web", &readiness.Statement{
		State: readiness.Failed, Reason: readiness.NeverReady, Deployment: "2", LastGood: "1",
		Probes: []readiness.Probe{
			{Name: "disk", Type: "disk", Result: readiness.Pass, Phase: "start"},
			{Name: "page", Type: "http", Result: readiness.Fail, Cause: "the connection to 127.0.0.1:8080 was refused, again and again"},
			{Name: "unit", Type: "service", Result: readiness.Pass, Output: "\x1b[1;31mpanic:\x1b[0m no\aDB\u202e\r\n\tat main\x1b]0;x\n" + strings.Repeat("word ", 12)},
		},
	})
	want := `web: failed (never_ready), deployment 2
  pass  unit  service
      | panic: no DB
      |     at main ]0;x
      | word word word word word word word word word word
      |   word word
  fail  page  http     the connection to 127.0.0.1:8080 was
                       refused, again and again
  pass  disk  disk     (start phase)
  last good deployment: 1
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}

func TestACauseIsLeftOutOnlyIfAProbeTellsIt(t *testing.T) {
	for _, now := range []string{"", "it is down"} {
		var out strings.Builder
		New(&out).Statement("web", &readiness.Statement{Cause: "probe a: it is down", Probes: []readiness.Probe{{Name: "a", Cause: now}}})
		if strings.Count(out.String(), "it is down") != 1 {
			t.Errorf("got\n%s", &out)
		}
	}
}

func TestALongOutputKeepsBothEnds(t *testing.T) {
	var output strings.Builder
	for i := range 100 {
		fmt.Fprintln(&output, i)
	}
	lines := Output("", output.String())
	if len(lines) != 21 || lines[0].Text != "0" || !strings.Contains(lines[6].Text, "80 more") || lines[20].Text != "99" {
		t.Errorf("got %v", lines)
	}
}

func TestWrappingFitsAndLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := func(most int) (s string) {
		for range random.IntN(most) {
			s += []string{" ", "a", "é", "界", "word ", "a-very-long-word-indeed"}[random.IntN(6)]
		}
		return s
	}
	for range 3000 {
		long, width, joined := Line{Label: words(8), Text: words(30)}, 4+random.IntN(80), ""
		for _, l := range long.Wrap(width) {
			joined += l.Label + l.Text
			if Columns(l.Label+l.Text) > width {
				t.Fatalf("%q of %q is wider than %d", l, long, width)
			}
		}
		if strings.ReplaceAll(joined, " ", "") != strings.ReplaceAll(long.Label+long.Text, " ", "") {
			t.Fatalf("%q became %q", long, joined)
		}
	}
}

func TestATableThatIsTooWideLosesNothing(t *testing.T) {
	var out strings.Builder
	(&Printer{Writer: &out, Width: 20}).Table([]Row{
		{Cells: []string{"ID", "STATE"}},
		{Cells: []string{"0123456789abcdef", "failed"}, Note: "the port is taken by another"},
	})
	const want = `ID            STATE
0123456789ab  failed
cdef
  the port is taken
  by another
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}
