//go:build e2e

package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	rules := lab.Root(t) + "/packaging/prometheus/"
	lab.Host().Run(t, "promtool", "test", "rules", rules+"alerts_test.yml").Expect(t, 0, "SUCCESS")

	// The rules' test would pass on metrics that the agent does not have.
	dir := lab.Dir(t)
	a := lab.Isolated(t).StartAgent(t, fmt.Sprintf(versionRole+"[report.local]\ntype = 'file'\ndir = %[1]q\n", dir))
	metrics, err := a.Node.Get("http://" + a.Address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(lab.Host().Run(t, "grep", "-o", "readyd_[a-z_]*", rules+"alerts.yml").Expect(t, 0).Stdout) {
		if !strings.Contains(metrics, "# TYPE "+name+" ") {
			t.Errorf("the agent has no metric %s", name)
		}
	}
}
