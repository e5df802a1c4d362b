package quorum

import (
	"errors"
	"fmt"
	"strings"

	"github.com/readyd/readyd/config"
)

const (
	zooConfig = "get /zookeeper/config"

	zooNoAuth, zooAuthFailed, zooAuthRequired = -102, -115, -124
)

func newZooKeeper(t *config.Table) system {
	requireWholeLogin(t)
	return readServer(t, "2181", false).system(server.openZooKeeper, lookAtZooKeeper)
}

// lookAtZooKeeper works with the default whitelist, which has only srvr. A
// server that is in a quorum shows that a majority of its ensemble lives, but
// only the leader can count, and only if mntr is allowed.
func lookAtZooKeeper(ask asker) (view, error) {
	r, err := ask("srvr")
	if err != nil {
		return view{}, err
	}
	mode := fields(r.body, ":")["Mode"]
	switch {
	case strings.Contains(r.body, "not currently serving requests"):
		return view{trouble: "not in a quorum"}, nil
	case mode == "read-only":
		return view{trouble: "read-only, cut off from the quorum"}, nil
	case mode == "standalone":
		return view{live: 1, extra: map[string]string{"mode": mode}}, nil
	case mode != "leader" && mode != "follower" && mode != "observer":
		return view{}, unreadableAnswer("srvr")
	}
	ensemble, err := zooEnsemble(ask)
	if err != nil {
		return view{}, err
	}
	v := view{names: zooVoters(ensemble), extra: map[string]string{"mode": mode}}
	if len(v.names) == 0 {
		return view{}, errors.New("the ensemble's configuration lists no voters")
	}
	v.atLeast = majority(len(v.names))
	v.uncounted = fmt.Sprintf("a quorum of this ensemble of %d shows only %d, and only a leader that allows mntr can count", len(v.names), v.atLeast)
	if strings.Contains(ensemble, "\ngroup.") {
		v.atLeast, v.uncounted = 1, "a quorum of groups need not be a majority, and only a leader that allows mntr can count"
	}
	if len(v.names) == 1 {
		v.live = 1
	} else if mode == "leader" {
		r, err = ask("mntr")
		counts := fields(r.body, "\t")
		followers, counted := number(counts["zk_synced_followers"])
		voteless, told := number(counts["zk_synced_non_voting_followers"])
		if counted && (told || strings.HasPrefix(counts["zk_version"], "3.5.")) { // it is told since 3.6
			v.live = max(followers-voteless, 0) + 1
		}
	}
	return v, err
}

// zooEnsemble reads the configuration as a client, since opening a session is a
// write that a majority must acknowledge just now. srvr alone would go on saying
// "follower" until syncLimit has passed.
func zooEnsemble(ask asker) (string, error) {
	r, err := ask(zooConfig)
	switch {
	case err != nil || r.status == 0:
		return r.body, err
	case r.status != zooNoAuth && r.status != zooAuthFailed && r.status != zooAuthRequired:
		return "", fmt.Errorf("reading /zookeeper/config gave error %d", r.status)
	}
	// Servers that insist on SASL can be asked this way instead.
	if r, err = ask("conf"); err == nil && len(zooVoters(r.body)) == 0 {
		err = errors.New("reading /zookeeper/config was refused; check user and password, or add conf to 4lw.commands.whitelist")
	}
	return r.body, err
}

// zooVoters reads lines such as server.1=zk1:2888:3888:participant;0.0.0.0:2181.
func zooVoters(ensemble string) (voters []string) {
	for name, value := range fields(ensemble, "=") {
		addresses, _, _ := strings.Cut(value, ";")
		if strings.HasPrefix(name, "server.") && strings.HasSuffix(addresses, ":participant") {
			voters = append(voters, name+"="+addresses)
		}
	}
	return voters
}
