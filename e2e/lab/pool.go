//go:build e2e || bench || soak

package lab

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Pool is three nodes that run a web shop, with an agent each, behind HAProxy as
// docs/deploy.md sets it up. They share one Redis, which only /healthz needs.
//
// A release is sound unless its name holds one of these words: "errors" fails 30% of
// requests, "slow" takes five times as long, "leaky" grows by 100 MiB as it serves,
// and "grumpy" logs an error as it starts.
type Pool struct {
	Members []*Member
	// Balancer runs HAProxy on port 80, and Redis.
	Balancer *Node

	redis, haproxy *Process
	owner          testing.TB
}

// Member is one node of a Pool.
type Member struct {
	*Agent
	dir string
}

// PoolRole is the role "shop", for [StartPool]. Its trial catches each faulty release.
const PoolRole = `
[role.shop]
settle = "1s"
trial = "3s"
notice = "4s"
ports = [8080]

[role.shop.probe.health]
type = "http"
url = "http://127.0.0.1:8080/healthz"
expect = '^${deployment}$'
interval = "500ms"
timeout = "30s"

[role.shop.probe.log]
type = "log"
path = "$DIR/shop.log"
expect = 'shop ${deployment} is listening'
forbid = 'ERROR'
retry = "200ms"

[role.shop.probe.errors]
type = "metric"
phase = "trial"
url = "http://127.0.0.1:8080/metrics"
select = 'http_requests_total{code=~"5.."}'
per = "http_requests_total"
max = [0.01, "2x"]
samples = 40
timeout = "30s"

[role.shop.probe.time]
type = "metric"
phase = "trial"
url = "http://127.0.0.1:8080/metrics"
select = "http_request_seconds_sum"
per = "http_request_seconds_count"
max = "2.5x"
samples = 40
timeout = "30s"

[role.shop.probe.memory]
type = "process"
phase = "trial"
pidfile = "$DIR/shop.pid"
max_memory = "2x"
`

// install stops the shop, starts another release, and ends once that listens.
const install = `#!/bin/sh
cd "$(dirname "$0")"
test ! -e shop.pid || kill "$(cat shop.pid)"
while curl -so /dev/null 127.0.0.1:8080/metrics; do sleep 0.05; done
setsid sh -c 'echo $$ >shop.pid; exec /usr/bin/python3 "$@"' sh %q "$1" shop.log %s >>shop.err 2>&1 </dev/null &
until curl -so /dev/null 127.0.0.1:8080/metrics; do sleep 0.05; done
`

const balancerSettings = `global
    maxconn 1000
defaults
    mode http
    timeout connect 30s
    timeout client 60s
    timeout server 60s
frontend stats
    bind 127.0.0.1:8404
    stats enable
    stats uri /
`

// StartPool starts a pool on which no release is installed. config is each agent's,
// with $DIR for the folder of that node's shop.log and shop.pid.
func StartPool(t testing.TB, config string) *Pool {
	t.Helper()
	network := NewNetwork(t, 3)
	p := &Pool{Balancer: network.Switch, owner: t}
	p.StartRedis(t)
	for _, node := range network.Nodes {
		dir := Dir(t)
		WriteFile(t, filepath.Join(dir, "install"), fmt.Sprintf(install, filepath.Join(Root(t), "e2e/lab/testdata/shop.py"), p.Balancer.IP))
		p.Members = append(p.Members, &Member{node.StartAgent(t, strings.ReplaceAll(config, "$DIR", dir)), dir})
	}
	p.startHAProxy(t, DocBlock(t, "deploy.md", "frontend shop"))
	p.AwaitInPool(t)
	return p
}

func (p *Pool) startHAProxy(t testing.TB, recipe string) {
	for i, m := range p.Members {
		recipe = strings.ReplaceAll(recipe, fmt.Sprint("192.0.2.", i+1), m.Node.IP)
	}
	p.haproxy = p.Balancer.Start(p.owner, "haproxy", "-db", "-f", WriteFile(t, filepath.Join(Dir(p.owner), "haproxy.cfg"), balancerSettings+recipe))
}

// ServeAnyway restarts HAProxy with the frontend that the docs offer for when no node is serving.
func (p *Pool) ServeAnyway(t testing.TB) {
	t.Helper()
	_, backend, _ := strings.Cut(DocBlock(t, "deploy.md", "frontend shop"), "\n\n")
	p.haproxy.Kill()
	p.startHAProxy(t, DocBlock(t, "deploy.md", "# In place of the frontend above")+backend)
}

// Install returns the command that replaces the member's shop. Run it on the member's node.
func (m *Member) Install(release string) []string {
	return []string{filepath.Join(m.dir, "install"), release}
}

// StartRedis starts Redis, at first or after StopRedis.
func (p *Pool) StartRedis(t testing.TB) {
	t.Helper()
	p.redis = p.Balancer.Start(p.owner, "redis-server", "--save", "", "--protected-mode", "no", "--dir", Dir(t))
	Eventually(t, "Redis", func() error {
		conn, err := p.Balancer.Dial(context.Background(), "tcp", "127.0.0.1:6379")
		if err == nil {
			conn.Close()
		}
		return err
	})
}

// StopRedis kills Redis.
func (p *Pool) StopRedis() { p.redis.Kill() }

// InPool returns the indexes of the members that HAProxy takes to be serving.
func (p *Pool) InPool() (members []int, err error) {
	table, err := p.Balancer.Get("http://127.0.0.1:8404/;csv")
	const statusColumn = 17
	for i := range p.Members {
		_, row, found := strings.Cut(table, fmt.Sprintf("\nshop,web%d,", i+1))
		if !found {
			return nil, errors.Join(err, fmt.Errorf("HAProxy does not list web%d", i+1))
		}
		if strings.HasPrefix(strings.Split(row, ",")[statusColumn-2], "UP") {
			members = append(members, i)
		}
	}
	return members, nil
}

// HasInPool returns an error unless HAProxy takes just these members to be serving.
func (p *Pool) HasInPool(members ...int) error {
	got, err := p.InPool()
	if err == nil && !slices.Equal(got, members) {
		err = fmt.Errorf("the pool holds %v", got)
	}
	return err
}

// AwaitInPool waits until [Pool.HasInPool].
func (p *Pool) AwaitInPool(t testing.TB, members ...int) {
	t.Helper()
	Eventually(t, fmt.Sprint("the pool to hold ", members), func() error { return p.HasInPool(members...) })
}

// Traffic is what a load came to.
type Traffic struct {
	// Served counts the good answers by release.
	Served map[string]int
	Failed []error
}

// Load sends about 70 requests a second through HAProxy, until stop is called or the test ends.
func (p *Pool) Load(t testing.TB) (stop func() Traffic) {
	ctx, cancel := context.WithCancel(context.Background())
	traffic := Traffic{Served: map[string]int{}}
	var mu sync.Mutex
	var clients sync.WaitGroup
	client := p.Balancer.HTTPClient()
	for range 8 {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				release, err := get(client, "http://127.0.0.1/")
				mu.Lock()
				if err != nil {
					traffic.Failed = append(traffic.Failed, err)
				} else {
					traffic.Served[release]++
				}
				mu.Unlock()
			}
		})
	}
	stop = func() Traffic {
		cancel()
		clients.Wait()
		return traffic
	}
	t.Cleanup(func() { stop() })
	return stop
}
