//go:build e2e

package clusters

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

func TestEtcd(t *testing.T) {
	t.Parallel()
	network := lab.NewCluster(t, 4)
	nodes, spare := network.Nodes[:3], network.Nodes[3]
	e := lab.StartEtcd(t, nodes, "--bcrypt-cost", "4")
	p := probes(nodes, keys{"system": "'etcd'", "user": "'probe'", "password": "'probe-secret'"})
	// etcd refuses changes for some seconds after an election or a new connection.
	ctl := func(t *testing.T, args ...string) (r lab.Result) {
		t.Helper()
		lab.Eventually(t, fmt.Sprint(args), func() error {
			r = e.Ctl(t, 0, args...)
			if r.Code != 0 {
				return fmt.Errorf("%s", r)
			}
			return nil
		})
		return r
	}

	step(t, "healthy", func(t *testing.T) {
		healthy(t, p, members(3), "cluster_id", "membership", "leader")
		p[0].with(keys{"address": quote(e.URLs[0]), "user": "", "password": ""}).becomes(t, pass, "", members(3))
	})
	step(t, "hung", func(t *testing.T) {
		hung(t, p[2], e.Members[2])
		healthy(t, p, members(3))
	})
	step(t, "a learner does not count", func(t *testing.T) {
		peer := "http://" + spare.Address(2380)
		var added struct{ Member struct{ ID uint64 } }
		if err := json.Unmarshal([]byte(ctl(t, "member", "add", "etcd4", "--learner", "--peer-urls", peer, "-w", "json").Stdout), &added); err != nil {
			t.Fatal(err)
		}
		cluster := "etcd4=" + peer
		for i, n := range nodes {
			cluster += fmt.Sprintf(",etcd%d=http://%s", i+1, n.Address(2380))
		}
		clients := "http://" + spare.Address(2379)
		spare.Start(t, "etcd", "--name", "etcd4", "--data-dir", filepath.Join(lab.Dir(t), "data"), "--initial-cluster-state", "existing",
			"--initial-cluster", cluster, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--listen-client-urls", clients, "--advertise-client-urls", clients)
		p[0].with(keys{"address": quote(clients)}).refuses(t, fail, "a learner")
		p[0].with(keys{"size": "4", "min": "4"}).refuses(t, fail, "only 3 of 4 members")
		ctl(t, "member", "remove", fmt.Sprintf("%x", added.Member.ID))
	})
	step(t, "wrong credentials", func(t *testing.T) {
		ctl(t, "user", "add", "root:root-secret")
		ctl(t, "user", "grant-role", "root", "root")
		ctl(t, "user", "add", "probe:probe-secret")
		ctl(t, "auth", "enable")
		p[0].with(keys{"password": "'wrong-secret'"}).refuses(t, unknown, "the login was refused")
		healthy(t, p, members(3))
	})
	step(t, "partition", func(t *testing.T) {
		network.Partition(t, 2)
		p[2].with(keys{"timeout": "3"}).becomes(t, fail, "no leader", nil)
		p[0].becomes(t, pass, "", members(2))
		network.Heal(t)
		healthy(t, p, members(3))
	})
	step(t, "one member down", func(t *testing.T) {
		e.Members[2].Kill()
		p[0].becomes(t, pass, "", members(2))
		p[1].becomes(t, pass, "", members(2))
		p[0].with(keys{"min": "3"}).refuses(t, fail, "only 2 of 3 members")
		p[2].refuses(t, fail, "connection refused")
	})
	step(t, "quorum lost with a full member list", func(t *testing.T) {
		e.Members[1].Kill()
		p[0].with(keys{"timeout": "3"}).refuses(t, fail, "no leader")
	})
	step(t, "an agent logs in again after a restart", func(t *testing.T) {
		const outlastsARestart = "[role.cluster]\nsettle = 0\ngrace = '3m'\n"
		agent := nodes[0].StartAgent(t, outlastsARestart+p[0].with(keys{"interval": "1"}).config())
		e.Start(1)
		agent.Await(t, "cluster", readiness.Ready)
		e.Members[0].Kill()
		e.Start(0)
		agent.Readyd(t, "wait", "cluster").Expect(t, 0)
	})
}

func TestEtcdClustersOfOne(t *testing.T) {
	t.Parallel()
	nodes := lab.NewCluster(t, 2).Nodes
	cert := newCertificate(t, nodes...)
	p := probes(nodes, keys{"system": "'etcd'"})
	lab.StartEtcd(t, nodes[:1], "--listen-client-urls", "http://"+nodes[0].Address(2379)+",https://"+nodes[0].Address(2443),
		"--cert-file", cert.cert, "--key-file", cert.key, "--trusted-ca-file", cert.cert, "--client-cert-auth")
	small := lab.StartEtcd(t, nodes[1:], "--quota-backend-bytes", "1")

	step(t, "each node a cluster of its own", func(t *testing.T) {
		first, second := p[0].refuses(t, fail, "only 1 of 3 members"), p[1].refuses(t, fail, "1 of 3 members")
		if first.Values["cluster_id"] == second.Values["cluster_id"] {
			t.Errorf("two clusters have one id: %v", first.Values)
		}
	})
	step(t, "client certificates", func(t *testing.T) {
		secure := p[0].with(keys{"size": "1", "address": quote("https://" + nodes[0].Address(2443))})
		secure.with(keys{"tls": cert.trusted(cert)}).becomes(t, pass, "", members(1))
		secure.with(keys{"tls": cert.trusted(newCertificate(t))}).refuses(t, unknown, "TLS handshake")
	})
	step(t, "out of space", func(t *testing.T) {
		small.Ctl(t, 0, "put", "key", "value").Expect(t, 1, "space exceeded")
		p[1].with(keys{"size": "1"}).becomes(t, fail, "NOSPACE", members(1))
	})
}
