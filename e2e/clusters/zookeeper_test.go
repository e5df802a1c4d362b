//go:build e2e

package clusters

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const zooConfig = `tickTime=2000
initLimit=10
syncLimit=5
forceSync=no
dataDir=%s
clientPort=2181
admin.enableServer=false
server.1=10.77.0.1:2888:3888
server.2=10.77.0.2:2888:3888
server.3=10.77.0.3:2888:3888
`

func java(args ...string) []string {
	return append([]string{"java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-cp", "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar:/usr/share/java/commons-cli.jar"}, args...)
}

func startZooKeeper(t *testing.T, n *lab.Node, id int, properties ...string) *lab.Process {
	t.Helper()
	dir := lab.Dir(t)
	lab.WriteFile(t, filepath.Join(dir, "myid"), fmt.Sprint(id))
	config := lab.WriteFile(t, filepath.Join(dir, "zoo.cfg"), fmt.Sprintf(zooConfig, dir))
	return n.Start(t, java(append(properties, "org.apache.zookeeper.server.quorum.QuorumPeerMain", config)...)...)
}

func TestZooKeeper(t *testing.T) {
	t.Parallel()
	nodes := lab.NewCluster(t, 3).Nodes
	p := probes(nodes, keys{"system": "'zookeeper'"})
	// The digest is that of super:super-secret.
	const super = "-Dzookeeper.DigestAuthenticationProvider.superDigest=super:2KCAOlea08rlrYvOZvQwvrr82Jc="
	var servers []*lab.Process
	for i, n := range nodes {
		servers = append(servers, startZooKeeper(t, n, i+1, super, "-Dzookeeper.4lw.commands.whitelist=srvr,mntr"))
	}
	// roles returns the indexes of the leader and of the followers.
	roles := func(t *testing.T) (leader int, followers []int) {
		lab.Eventually(t, "a leader and two followers", func() error {
			leader, followers = -1, nil
			for i := range p {
				switch p[i].run(t).Values["mode"] {
				case "leader":
					leader = i
				case "follower":
					followers = append(followers, i)
				}
			}
			if leader < 0 || len(followers) != 2 {
				return errors.New("not yet")
			}
			return nil
		})
		return leader, followers
	}
	leader, followers := roles(t)

	step(t, "healthy", func(t *testing.T) {
		healthy(t, p, nil, "membership")
		p[leader].becomes(t, pass, "", members(3))
	})
	step(t, "a follower invents no count", func(t *testing.T) {
		p[followers[0]].becomes(t, pass, "", values{"members": ""})
		p[followers[0]].with(keys{"min": "3"}).refuses(t, unknown, "cannot tell whether 3 of 3 members live")
		p[followers[0]].with(keys{"size": "5"}).refuses(t, unknown, "this ensemble of 3 shows only 2")
	})
	step(t, "hung", func(t *testing.T) { hung(t, p[followers[0]], servers[followers[0]]) })
	step(t, "wrong credentials", func(t *testing.T) {
		cli := nodes[0].Command(java("org.apache.zookeeper.ZooKeeperMain", "-server", nodes[0].Address(2181))...)
		cli.Stdin = strings.NewReader("addauth digest super:super-secret\naddauth digest probe:probe-secret\nsetAcl /zookeeper/config auth::r\nquit\n")
		lab.Run(t, cli).Expect(t, 0)
		p[0].becomes(t, unknown, "was refused", nil)
		for i := range p {
			p[i] = p[i].with(keys{"user": "'probe'", "password": "'probe-secret'"})
		}
		p[0].with(keys{"password": "'wrong-secret'"}).refuses(t, unknown, "was refused")
		healthy(t, p, nil)
	})
	leader, followers = roles(t)
	step(t, "one member down", func(t *testing.T) {
		servers[followers[0]].Kill()
		p[leader].becomes(t, pass, "", members(2))
		p[leader].with(keys{"min": "3"}).refuses(t, fail, "only 2 of 3 members")
		p[followers[1]].becomes(t, pass, "", nil)
		p[followers[0]].refuses(t, fail, "connection refused")
	})
	step(t, "quorum lost", func(t *testing.T) {
		// A frozen follower keeps its connection, so the leader still counts it.
		servers[followers[1]].Freeze(t)
		p[leader].with(keys{"timeout": "2"}).refuses(t, fail, "not in a quorum")
	})
	servers[followers[1]].Kill()
	servers[leader].Kill()

	for i := range 2 {
		startZooKeeper(t, nodes[i], i+1)
	}
	step(t, "default whitelist", func(t *testing.T) { healthy(t, p[:2], values{"members": ""}, "membership") })
}
