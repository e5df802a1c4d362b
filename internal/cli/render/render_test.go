package render

import (
	"strings"
	"testing"

	"github.com/readyd/readyd/readiness"
)

func TestValuesStandApartFromACause(t *testing.T) {
	var out strings.Builder
	values := map[string]string{"members": "1", "leader": "a"}
	New(&out).Probes(&readiness.Statement{Probes: []readiness.Probe{
		{Name: "a", Type: "quorum", Result: readiness.Fail, Cause: "2 are needed", Values: values},
		{Name: "b", Type: "quorum", Result: readiness.Pass, Values: values},
	}})
	if want := "  fail  a  quorum  2 are needed [leader=a members=1]\n  pass  b  quorum  leader=a members=1\n"; out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}
