//go:build e2e

package clusters

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// Only the first node may lead, so that the steps know which one does.
const patroniConfig = `scope: shop
name: pg%[1]d
tags: {nofailover: %[2]t}
watchdog: {mode: off}
etcd3: {host: "10.77.0.4:2379"}
restapi:
  listen: %[3]s:8008
  connect_address: %[3]s:8008
  certfile: %[5]s
  keyfile: %[6]s
  cafile: %[5]s
  verify_client: required
ctl: {certfile: %[5]s, keyfile: %[6]s}
bootstrap:
  dcs:
    ttl: 12
    loop_wait: 2
    retry_timeout: 5
    postgresql: {parameters: {shared_buffers: 16MB, fsync: "off", dynamic_shared_memory_type: mmap}}
  initdb: [no-sync]
  pg_hba: ["host all all 10.77.0.0/24 trust", "host replication all 10.77.0.0/24 trust"]
postgresql:
  listen: %[3]s:5432
  connect_address: %[3]s:5432
  data_dir: %[4]s/data
  bin_dir: %[7]s
  pgpass: %[4]s/pgpass
  basebackup: [no-sync, {checkpoint: fast}]
  parameters: {unix_socket_directories: ""}
  authentication: {superuser: {username: postgres}, replication: {username: replicator}}
`

func startPatroni(t *testing.T, n *lab.Node, i int, cert certificate) *lab.Process {
	t.Helper()
	versions, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(versions) == 0 {
		t.Fatal("PostgreSQL is not installed")
	}
	dir := lab.Dir(t)
	config := lab.WriteFile(t, filepath.Join(dir, "patroni.yml"), fmt.Sprintf(patroniConfig, i+1, i > 0, n.IP, dir, cert.cert, cert.key, versions[0]))
	n.Run(t, "chown", "postgres:", dir).Expect(t, 0)
	// Its own IPC namespace takes with it the shared memory that a killed server leaves.
	return n.Start(t, append([]string{"unshare", "--ipc"},
		lab.As("postgres", "env", "-i", "-C", dir, "PATH=/usr/bin:/bin", "LANG=C.UTF-8", "HOME="+dir, "patroni", config)...)...)
}

func TestPatroni(t *testing.T) {
	t.Parallel()
	network := lab.NewCluster(t, 4)
	nodes := network.Nodes[:3]
	lab.StartEtcd(t, network.Nodes[3:])
	cert := newCertificate(t, nodes...)
	p := probes(nodes, keys{"system": "'patroni'", "waive": "'replication'", "tls": cert.trusted(cert)})
	servers := []*lab.Process{startPatroni(t, nodes[0], 0, cert)}

	step(t, "a cluster of its own", func(t *testing.T) { p[0].refuses(t, fail, "only 1 of 3 members") })
	servers = append(servers, startPatroni(t, nodes[1], 1, cert), startPatroni(t, nodes[2], 2, cert))
	step(t, "healthy", func(t *testing.T) { healthy(t, p, values{"members": "3", "leader": "pg1"}, "cluster_id", "membership") })
	step(t, "wrong credentials", func(t *testing.T) {
		p[0].with(keys{"tls": cert.trusted(newCertificate(t))}).refuses(t, unknown, "TLS handshake")
	})
	step(t, "hung", func(t *testing.T) {
		hung(t, p[2], servers[2])
		healthy(t, p, members(3))
	})
	step(t, "one member cut off", func(t *testing.T) {
		network.Partition(t, 2)
		p[2].with(keys{"timeout": "3"}).becomes(t, fail, "the configuration store", nil)
		p[0].becomes(t, pass, "", members(2))
		p[0].with(keys{"min": "3"}).refuses(t, fail, "only 2 of 3 members")
	})
	step(t, "quorum lost", func(t *testing.T) {
		servers[1].Kill()
		p[0].becomes(t, fail, "only 1 of 3 members", nil)
		p[1].refuses(t, fail, "connection refused")
	})
	step(t, "one member down", func(t *testing.T) {
		network.Heal(t)
		healthy(t, []probe{p[0], p[2]}, members(2))
	})
	step(t, "leader cut off", func(t *testing.T) {
		network.Partition(t, 0)
		p[0].with(keys{"min": "1", "timeout": "3"}).becomes(t, fail, "", nil)
		p[2].with(keys{"min": "1"}).becomes(t, fail, "no leader", nil)
	})
}
