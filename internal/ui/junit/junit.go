// Package junit writes verdicts as the XML test report that CI servers display.
package junit

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// The ways for a test case not to pass, as their elements are named.
const (
	failure = "failure" // the role or probe is at fault
	broken  = "error"   // readyd cannot tell
	skipped = "skipped" // it does not pass, and does not count
)

// testCase is one probe of a node, or what keeps the node or role from counting.
// The latter have a space in their names, which no probe has.
type testCase struct {
	class, name           string
	result, kind, message string // all empty if it passes
	output                string
}

// Write writes a suite for each role. It holds a failure or an error for each
// answer that does not count as ready, whatever its probes say.
func Write(w io.Writer, tallies []readiness.Tally) error {
	var suites strings.Builder
	var all []testCase
	for _, t := range tallies {
		cases := roleCases(t)
		all = append(all, cases...)
		fmt.Fprintf(&suites, "  <testsuite name=\"%s\" %s>\n", escape(cmp.Or(t.Role, "readyd")), totals(cases))
		for _, c := range cases {
			c.write(&suites)
		}
		suites.WriteString("  </testsuite>\n")
	}
	_, err := fmt.Fprintf(w, "%s<testsuites name=\"readyd\" %s>\n%s</testsuites>\n", xml.Header, totals(all), &suites)
	return err
}

func roleCases(t readiness.Tally) (cases []testCase) {
	role, shared := cmp.Or(t.Role, "readyd"), map[string]int{}
	for _, a := range t.Answers {
		shared[nodeName(a)]++
	}
	for _, a := range t.Answers {
		node := nodeName(a)
		if shared[node] > 1 {
			node = a.Node
		}
		// CI servers take the last dot for the end of a package's name.
		class := role + "." + strings.ReplaceAll(node, ".", "_")
		if a.Err != nil {
			cases = append(cases, verdictCase(class, a))
		}
		if s := a.Statement; s != nil {
			for _, p := range render.RootsFirst(s) {
				cases = append(cases, probeCase(class, p, s))
			}
		}
	}
	if !t.Met() && t.Need > len(t.Answers) {
		cases = append(cases, testCase{class: role, name: "enough nodes", result: failure, kind: "pending", message: progress.Summary(t)})
	}
	return cases
}

// nodeName prefers a listed address, which stays the same when the node falls silent.
func nodeName(a readiness.Answer) string {
	switch s := a.Statement; {
	case s != nil && s.Node.Name != "" && (progress.IsLocal(a) || a.Node == s.Node.ID):
		return render.Safe(s.Node.Name)
	case progress.IsLocal(a):
		return "localhost"
	}
	return a.Node
}

func verdictCase(class string, a readiness.Answer) testCase {
	outcome := progress.OutcomeOf(a.Err)
	c := testCase{class: class, name: "is ready", result: failure, kind: outcome.String(), message: progress.Obstacle(a)}
	if outcome == progress.NoAnswer || outcome == progress.NotTrusted {
		c.result = broken
	}
	return c
}

func probeCase(class string, p readiness.Probe, s *readiness.Statement) testCase {
	lines := render.Values(p)
	for _, l := range render.Output("", p.Output) {
		lines = append(lines, l.Text)
	}
	c := testCase{class: class, name: render.Safe(p.Name), output: strings.Join(lines, "\n")}
	switch {
	case p.Result == readiness.Pass:
		return c
	case p.Optional || s.State == readiness.Ready:
		c.result = skipped
	case p.Result == readiness.Fail:
		c.result = failure
	default:
		c.result = broken
	}
	c.kind, c.message = render.Safe(string(p.Result)), render.Safe(cmp.Or(p.Cause, string(p.Result)))
	return c
}

func (c testCase) write(w *strings.Builder) {
	fmt.Fprintf(w, `    <testcase classname="%s" name="%s">`, escape(c.class), escape(c.name))
	switch c.result {
	case skipped:
		fmt.Fprintf(w, `<skipped message="%s"/>`, escape(c.message))
	case failure, broken: // some servers show only the attribute, and some only the text
		fmt.Fprintf(w, `<%s type="%s" message="%s">%[3]s</%[1]s>`, c.result, escape(c.kind), escape(c.message))
	}
	if c.output != "" {
		fmt.Fprintf(w, "<system-out>%s</system-out>", escape(c.output))
	}
	w.WriteString("</testcase>\n")
}

func totals(cases []testCase) string {
	n := map[string]int{}
	for _, c := range cases {
		n[c.result]++
	}
	return fmt.Sprintf(`tests="%d" failures="%d" errors="%d" skipped="%d"`, len(cases), n[failure], n[broken], n[skipped])
}

// escape also replaces the characters that XML cannot hold at all.
func escape(s string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(s)) // a Builder does not fail
	return b.String()
}
