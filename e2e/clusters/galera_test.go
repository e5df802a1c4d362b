//go:build e2e

package clusters

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

func TestGalera(t *testing.T) {
	t.Parallel()
	network := lab.NewCluster(t, 3)
	g := lab.StartGalera(t, network.Nodes)
	p := probes(network.Nodes, keys{"system": "'galera'", "user": "'probe'", "password": "'probe-secret'"})
	set := func(t *testing.T, i int, setting string) { t.Helper(); g.Exec(t, i, "SET GLOBAL "+setting) }

	step(t, "healthy", func(t *testing.T) {
		healthy(t, p, members(3), "cluster_id", "membership")
		p[0].with(keys{"address": quote("unix:" + g.Socket(0))}).becomes(t, pass, "", members(3))
	})
	step(t, "wrong credentials", func(t *testing.T) {
		p[0].with(keys{"password": "'wrong-secret'"}).refuses(t, unknown, "the login was refused")
		p[0].with(keys{"tls": "true"}).refuses(t, unknown, "does not offer TLS")
	})
	step(t, "donor", func(t *testing.T) {
		set(t, 0, "wsrep_desync = ON")
		p[0].becomes(t, fail, "a donor or desynced", members(3))
		p[0].with(keys{"allow_donor": "true"}).becomes(t, pass, "", members(3))
		set(t, 0, "wsrep_desync = OFF")
	})
	step(t, "rejecting queries", func(t *testing.T) {
		set(t, 0, "wsrep_reject_queries = ALL")
		p[0].refuses(t, fail, "rejecting queries")
		set(t, 0, "wsrep_reject_queries = NONE")
	})
	step(t, "weights are not members", func(t *testing.T) {
		set(t, 0, "wsrep_provider_options = 'pc.weight=5'")
		p[1].with(keys{"min_weight": "7"}).becomes(t, pass, "", values{"members": "3", "weight": "7"})
		p[1].with(keys{"min_weight": "8"}).refuses(t, fail, "the weight is 7")
		p[1].with(keys{"size": "7"}).refuses(t, fail, "only 3 of 7 members")
		set(t, 0, "wsrep_provider_options = 'pc.weight=1'")
		p[1].becomes(t, pass, "", values{"weight": "3"})
	})
	step(t, "hung", func(t *testing.T) {
		hung(t, p[2], g.Members[2])
		healthy(t, p, members(3))
	})
	step(t, "partition", func(t *testing.T) {
		network.Partition(t, 2)
		p[2].becomes(t, fail, "non-Primary, 1 of 3 members", nil)
		g.Exec(t, 2, "SELECT 1")
		p[0].becomes(t, pass, "", members(2))
		network.Heal(t)
		healthy(t, p, members(3))
	})
	step(t, "one member down", func(t *testing.T) {
		g.Members[2].Kill()
		p[0].becomes(t, pass, "", members(2))
		p[0].with(keys{"min": "3"}).refuses(t, fail, "only 2 of 3 members, and 3 are needed")
		p[2].refuses(t, fail, "connection refused")
	})
	step(t, "quorum lost", func(t *testing.T) {
		network.Partition(t, 1)
		p[0].becomes(t, fail, "non-Primary, 1 of 3 members", nil)
		p[1].becomes(t, fail, "non-Primary, 1 of 3 members", nil)
	})
	step(t, "each node a cluster of its own", func(t *testing.T) {
		wait := []string{"wait", "cluster", "--insecure"}
		for i := range 2 {
			set(t, i, "wsrep_provider_options = 'pc.bootstrap=YES'")
			p[i].refuses(t, fail, "only 1 of 3 members, and 2 are needed")
			agent := network.Nodes[i].StartAgent(t, p[i].with(keys{"min": "1", "interval": "1"}).config())
			wait = append(wait, "--node", agent.Address)
		}
		// The halves share their history, so only membership tells them apart.
		network.Switch.Readyd(t, append(wait, "--agree", "quorum.cluster_id")...).Expect(t, 0)
		lab.Eventually(t, "wait to name the disagreement", func() error {
			r := network.Switch.Readyd(t, append(wait, "--agree", "quorum.membership", "--timeout", "3s")...)
			if r.Code == 0 {
				t.Fatalf("the halves of a split cluster agreed: %s", r)
			}
			if !strings.Contains(r.String(), "quorum.membership") {
				return errors.New(r.String())
			}
			return nil
		})
	})

	g.Members[1].Kill()
	g.Members[0].Stop(t)
	network.Heal(t)
	cert := newCertificate(t, network.Nodes[0])
	// MariaDB blocks only hosts whose name it has looked up.
	hosts := lab.WriteFile(t, filepath.Join(lab.Dir(t), "hosts"), network.Switch.IP+" monitor\n")
	g.Members[0] = network.Nodes[0].Start(t, "unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, hosts,
		"mariadbd", "--defaults-file="+g.DataDir(0)+".cnf", "--wsrep-new-cluster",
		"--skip-name-resolve=0", "--max-connect-errors=3", "--ssl-ca="+cert.cert, "--ssl-cert="+cert.cert, "--ssl-key="+cert.key)
	g.Await(t, 0)

	step(t, "the documented started and clustered roles", func(t *testing.T) {
		agent := network.Nodes[0].StartAgent(t, documentedRoles(t, g.Socket(0)))
		agent.Readyd(t, "wait", "db_started").Expect(t, 0)
		if s := agent.Statement(t, "db_clustered"); s.State == readiness.Ready {
			t.Fatalf("one node of three is clustered: %+v", s)
		}
		g.Start(1)
		agent.Readyd(t, "wait", "db_clustered").Expect(t, 0)
	})
	step(t, "TLS", func(t *testing.T) {
		p[0].with(keys{"tls": cert.trusted(cert)}).becomes(t, pass, "", members(2))
		p[0].with(keys{"tls": "true"}).refuses(t, unknown, "unknown authority")
		p[0].with(keys{"tls": cert.trusted(newCertificate(t))}).refuses(t, unknown, "refused the TLS handshake")
	})
	step(t, "probing never gets the host blocked", func(t *testing.T) {
		remote := probes([]*lab.Node{network.Switch}, p[0].keys)[0]
		aborted := func() string { count, _ := g.Status(0, "Aborted_clients"); return count }
		before := aborted()
		for range 10 {
			remote.becomes(t, pass, "", nil)
		}
		if after := aborted(); before == "" || after != before {
			t.Errorf("Aborted_clients went from %q to %q: the probe did not quit properly", before, after)
		}
		for range 5 {
			remote.with(keys{"password": "'wrong-secret'"}).refuses(t, unknown, "the login was refused")
		}
		remote.becomes(t, pass, "", nil)

		// Bare connections do get it blocked, and the cause says so.
		for range 5 {
			conn, err := network.Switch.Dial(t.Context(), "tcp", network.Nodes[0].Address(3306))
			if err != nil {
				t.Fatal(err)
			}
			_, _ = conn.Read(make([]byte, 512))
			conn.Close()
		}
		remote.becomes(t, unknown, "has blocked this host", nil)
	})
}

// documentedRoles returns the example under "Starting a cluster" in the manual.
func documentedRoles(t *testing.T, socket string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(lab.Root(t), "docs", "clusters.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## Starting a cluster")
	_, example, _ := strings.Cut(section, "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	password := lab.WriteFile(t, filepath.Join(t.TempDir(), "password"), "probe-secret\n")
	return strings.NewReplacer("/run/mysqld/mysqld.sock", socket, `"readyd"`, `"probe"`, "/etc/readyd/db.password", password).Replace(example)
}
