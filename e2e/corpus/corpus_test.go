//go:build e2e

package corpus

import "testing"

func expectAllRight(t *testing.T, outcomes []Outcome) {
	t.Helper()
	for _, o := range outcomes {
		if !o.Right() {
			t.Errorf("%s, %s: %s", o.Stack, o.Name, o)
		}
	}
}

func TestWithoutSystemd(t *testing.T) {
	t.Parallel()
	part := append(Servers(), reload(), rewordedMailer(), Gross(), onePathFails(), segfaults(), workerHangs())
	expectAllRight(t, WithoutSystemd(t, part, len(part)))
}

func TestWithSystemd(t *testing.T) {
	t.Parallel()
	expectAllRight(t, WithSystemd(t, [][]Release{{Gross()}, {{Name: "the mended release", Stack: "api"}}}))
}
