//go:build e2e

package clusters

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const sentinelConfig = `port 26379
protected-mode no
dir %[1]s
tls-port 26443
tls-cert-file %[2]s
tls-key-file %[3]s
tls-ca-cert-file %[2]s
user default on >sentinel-secret ~* &* +@all
%[4]s
user weak on >weak-secret +ping
sentinel sentinel-pass sentinel-secret
sentinel monitor cache 10.77.0.1 6379 2
sentinel down-after-milliseconds cache 3000
`

func TestSentinel(t *testing.T) {
	t.Parallel()
	nodes := lab.NewCluster(t, 3).Nodes
	cert := newCertificate(t, nodes...)
	redisDir := lab.Dir(t)
	startRedis := func() *lab.Process {
		return nodes[0].Start(t, "redis-server", "--protected-mode", "no", "--save", "", "--dir", redisDir)
	}
	redis := startRedis()
	account := lab.DocBlock(t, "clusters.md", "+sentinel|master", "PASSWORD", "probe-secret")
	var sentinels []*lab.Process
	for _, n := range nodes {
		dir := lab.Dir(t)
		config := lab.WriteFile(t, filepath.Join(dir, "sentinel.conf"), fmt.Sprintf(sentinelConfig, dir, cert.cert, cert.key, account))
		sentinels = append(sentinels, n.Start(t, "redis-sentinel", config))
	}
	p := probes(nodes, keys{"system": "'sentinel'", "master": "'cache'", "user": "'readyd'", "password": "'probe-secret'"})

	step(t, "healthy", func(t *testing.T) {
		healthy(t, p, values{"members": "3", "master": "10.77.0.1:6379"})
		p[0].with(keys{"user": "", "password": "'sentinel-secret'"}).becomes(t, pass, "", members(3))
		p[0].with(keys{"address": quote(nodes[0].Address(26443)), "tls": cert.trusted(cert)}).becomes(t, pass, "", members(3))
	})
	step(t, "wrong credentials", func(t *testing.T) {
		p[0].with(keys{"password": "'wrong-secret'"}).refuses(t, unknown, "the login was refused")
		p[0].with(keys{"user": "", "password": ""}).refuses(t, unknown, "wants a login")
		p[0].with(keys{"user": "'weak'", "password": "'weak-secret'"}).refuses(t, unknown, "may not run SENTINEL MASTER")
	})
	step(t, "wrong master or port", func(t *testing.T) {
		p[0].with(keys{"master": "'other'"}).refuses(t, fail, "no master called other")
		p[0].with(keys{"address": quote(nodes[0].Address(6379)), "user": "", "password": ""}).refuses(t, unknown, "not a Sentinel")
	})
	step(t, "every Redis server dead", func(t *testing.T) {
		redis.Kill()
		p[1].becomes(t, fail, "the master is down", members(3))
	})
	startRedis()
	step(t, "hung", func(t *testing.T) {
		hung(t, p[2], sentinels[2])
		healthy(t, p[:2], members(3))
	})
	step(t, "one member down", func(t *testing.T) {
		lastOfThreeDown(t, p, sentinels[2])
	})
	step(t, "quorum lost with a full member list", func(t *testing.T) {
		sentinels[1].Freeze(t)
		p[0].becomes(t, fail, "a failover would need 2 Sentinels, 1 of 3 members", nil)
	})
}
