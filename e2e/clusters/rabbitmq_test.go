//go:build e2e

package clusters

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

const rabbitConfig = `cluster_formation.peer_discovery_backend = classic_config
cluster_formation.classic_config.nodes.1 = rabbit@10.77.0.1
cluster_formation.classic_config.nodes.2 = rabbit@10.77.0.2
cluster_formation.classic_config.nodes.3 = rabbit@10.77.0.3
cluster_formation.discovery_retry_limit = 1
collect_statistics_interval = 1000
`

// The third node is set up as in RabbitMQ's own image, and so lists no alarms or partitions.
const rabbitWithoutMetrics = "management_agent.disable_metrics_collector = true\n"

const rabbitDrain = `interval = "1s"

[role.cluster]
settle = 0

[role.cluster.drain]
peers = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
trust = %q
`

// rabbit is one RabbitMQ node.
type rabbit struct {
	*lab.Process
	node *lab.Node
	dir  string
}

func (r rabbit) command(program string, args ...string) []string {
	return lab.As("rabbitmq", append([]string{"env", "-i", "-C", r.dir, "PATH=/usr/lib/rabbitmq/bin:/usr/bin:/bin", "LANG=C.UTF-8", "HOME=" + r.dir,
		"RABBITMQ_NODENAME=rabbit@" + r.node.IP, "RABBITMQ_USE_LONGNAME=true",
		"RABBITMQ_CONFIG_FILE=" + r.dir + "/rabbitmq.conf", "RABBITMQ_ENABLED_PLUGINS_FILE=" + r.dir + "/plugins",
		"RABBITMQ_MNESIA_BASE=" + r.dir + "/data", "RABBITMQ_LOGS=-", "RABBITMQ_LOG_BASE=" + r.dir,
		// One scheduler that does not spin leaves the processors to the other servers.
		"ERL_FLAGS=+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
		// With input allowed, the start script becomes the server instead of its parent.
		"RABBITMQ_ALLOW_INPUT=1", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput",
		program}, args...)...)
}

func (r rabbit) eval(t *testing.T, erlang string) {
	t.Helper()
	r.node.Run(t, r.command("rabbitmqctl", "eval", erlang)...).Expect(t, 0)
}

func startRabbit(t *testing.T, n *lab.Node, more string) rabbit {
	t.Helper()
	r := rabbit{node: n, dir: lab.Dir(t)}
	lab.WriteFile(t, filepath.Join(r.dir, "rabbitmq.conf"), rabbitConfig+more)
	lab.WriteFile(t, filepath.Join(r.dir, "plugins"), "[rabbitmq_management].\n")
	if err := os.WriteFile(filepath.Join(r.dir, ".erlang.cookie"), []byte("cookie"), 0o400); err != nil {
		t.Fatal(err)
	}
	n.Run(t, "chown", "-R", "rabbitmq:", r.dir).Expect(t, 0)
	r.Process = n.Start(t, r.command("rabbitmq-server")...)
	return r
}

// awaitBoot allows more than the usual patience: a boot takes many seconds of
// processor time, which a busy machine multiplies.
func (r rabbit) awaitBoot(t *testing.T) {
	t.Helper()
	for start := time.Now(); !strings.Contains(r.Output(), "Server startup complete"); time.Sleep(200 * time.Millisecond) {
		if !r.Running() || time.Since(start) > 3*lab.Patience {
			t.Fatal("RabbitMQ did not start")
		}
	}
}

// drainRabbit lets one node go, and has another wait until it is back.
func drainRabbit(t *testing.T, p []probe, servers []rabbit) {
	trusted := lab.Dir(t)
	var agents []*lab.Agent
	for i, server := range servers {
		agents = append(agents, server.node.StartAgent(t, p[i].config()+fmt.Sprintf(rabbitDrain, trusted)))
		agents[i].SaveKey(t, trusted)
	}
	agents[1].Readyd(t, "drain", "cluster").Expect(t, 0)
	servers[1].eval(t, "rabbit:stop().")
	next := lab.Start(t, agents[0].Command(t, "drain", "cluster"))
	agents[1].Readyd(t, "release", "cluster").Expect(t, 0)
	p[0].becomes(t, pass, "", members(2))
	agents[2].Readyd(t, "drain", "cluster", "--dry-run").Expect(t, 1)
	if !next.Running() {
		t.Fatalf("a second node did not wait for the first: %s", next.Wait(t))
	}
	servers[1].eval(t, "rabbit:start().")
	next.Wait(t).Expect(t, 0)
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	network := lab.NewCluster(t, 3)
	nodes := network.Nodes
	p := probes(nodes, keys{"system": "'rabbitmq'", "user": "'readyd'", "password": "'probe-secret'"})
	p[2] = p[2].with(keys{"waive": "'partitions'"})
	servers := []rabbit{startRabbit(t, nodes[0], "")}
	servers[0].awaitBoot(t)
	addUser := nodes[0].Command(servers[0].command("sh", "-ec", lab.DocBlock(t, "clusters.md", "rabbitmqctl add_user"))...)
	addUser.Stdin = strings.NewReader("probe-secret\n")
	lab.Run(t, addUser).Expect(t, 0)

	step(t, "a cluster of its own", func(t *testing.T) { p[0].refuses(t, fail, "only 1 of 3 members") })
	servers = append(servers, startRabbit(t, nodes[1], ""), startRabbit(t, nodes[2], rabbitWithoutMetrics))
	servers[1].awaitBoot(t)
	servers[2].awaitBoot(t)
	step(t, "healthy", func(t *testing.T) {
		healthy(t, p, values{"members": "3", "cluster_id": ""}, "membership")
		p[0].becomes(t, pass, "", values{"unchecked": ""})
		p[2].becomes(t, pass, "", values{"unchecked": "partitions"})
		p[2].with(keys{"waive": ""}).refuses(t, unknown, "does not say whether the cluster is partitioned")
	})
	step(t, "drain, with no cluster name", func(t *testing.T) { drainRabbit(t, p, servers) })
	step(t, "a cluster name", func(t *testing.T) {
		servers[0].eval(t, `rabbit_nodes:set_cluster_name(<<"shop">>, <<"test">>).`)
		healthy(t, p, values{"members": "3", "cluster_id": "shop"}, "membership")
	})
	step(t, "wrong credentials", func(t *testing.T) {
		p[0].with(keys{"password": "'wrong-secret'"}).refuses(t, unknown, "the login was refused")
		servers[0].eval(t, `rabbit_auth_backend_internal:add_user(<<"weak">>, <<"weak-secret">>, <<"test">>),
			rabbit_auth_backend_internal:set_tags(<<"weak">>, [management], <<"test">>).`)
		p[0].with(keys{"user": "'weak'", "password": "'weak-secret'"}).refuses(t, unknown, "monitoring tag")
	})
	step(t, "hung", func(t *testing.T) { hung(t, p[2], servers[2].Process) })
	step(t, "partition", func(t *testing.T) {
		network.Partition(t, 2)
		defer network.Heal(t)
		p[2].with(keys{"timeout": "2"}).becomes(t, unknown, "timed out", nil)
	})
	step(t, "memory alarm", func(t *testing.T) {
		const watermark = "vm_memory_monitor:set_vm_memory_high_watermark(%f)."
		servers[2].eval(t, fmt.Sprintf(watermark, 0.00001))
		p[2].becomes(t, fail, "memory alarm", members(3))
		p[0].becomes(t, pass, "", members(3))
		servers[2].eval(t, fmt.Sprintf(watermark, 0.4))
	})
	step(t, "maintenance mode", func(t *testing.T) {
		servers[2].node.Run(t, servers[2].command("rabbitmq-upgrade", "drain")...).Expect(t, 0)
		// Draining closes the management port too.
		p[2].refuses(t, fail, "connection refused")
	})
	step(t, "one member down", func(t *testing.T) {
		lastOfThreeDown(t, p, servers[2].Process)
	})
	step(t, "quorum lost with a full member list", func(t *testing.T) {
		servers[1].Kill()
		p[0].becomes(t, fail, "only 1 of 3 members", nil)
	})
}
