//go:build e2e

package deploy

import (
	"errors"
	"fmt"
	"net/url"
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

func TestPrometheusAsOnThePage(t *testing.T) {
	t.Parallel()
	network, dir := lab.NewNetwork(t, 2), lab.Dir(t)
	network.Nodes[0].StartAgent(t, fmt.Sprintf(versionRole, dir))
	lab.Host().Run(t, "dpkg-deb", "--extract", lab.DEB(t), dir).Expect(t, 0)
	config := lab.WriteFile(t, dir+"/prometheus.yml", "global: {scrape_interval: 1s, evaluation_interval: 1s}\n"+
		lab.DocBlock(t, "board.md", "scrape_configs:", "/usr/share", dir+"/usr/share", "web1", network.Nodes[0].IP, "web2", network.Nodes[1].IP))
	network.Switch.Run(t, "promtool", "check", "config", config).Expect(t, 0, "1 rule files found")
	network.Switch.Start(t, "prometheus", "--config.file", config, "--storage.tsdb.path", dir+"/data", "--web.listen-address", "127.0.0.1:9090")

	// The second node has no agent, which the rules notice only under the page's name for the job.
	for _, query := range []string{`readyd_role_state{instance="10.77.0.1:7323"}`, `ALERTS{instance="10.77.0.2:7323"}`} {
		lab.Eventually(t, query, func() error {
			answer, err := network.Switch.Get("http://127.0.0.1:9090/api/v1/query?query=" + url.QueryEscape(query))
			if err == nil && !strings.Contains(answer, `"value"`) {
				return errors.New(answer)
			}
			return err
		})
	}
}
