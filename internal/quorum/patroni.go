package quorum

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/readyd/readyd/config"
)

const (
	patroniHealth  = "GET /health"
	patroniConfig  = "GET /config"
	patroniCluster = "GET /cluster"

	patroniDefaultTTL = 30
)

type patroniNode struct {
	State       string
	SystemID    string  `json:"database_system_identifier"`
	Unlocked    bool    `json:"cluster_unlocked"`
	LastSeen    float64 `json:"dcs_last_seen"`
	Role        string
	Replication string `json:"replication_state"`
	Patroni     struct{ Name, Version string }
}

// tellsReplication reports whether this Patroni is 3.0.4 or later. There, a
// replica that is merely "running" has stopped following the leader.
func (n patroniNode) tellsReplication() bool {
	version := make([]int, 3)
	_, err := fmt.Sscanf(n.Patroni.Version, "%d.%d.%d", &version[0], &version[1], &version[2])
	return err != nil || slices.Compare(version, []int{3, 0, 4}) >= 0
}

func newPatroni(t *config.Table) system {
	requireWholeLogin(t)
	return readServer(t, "8008", true).system(server.openHTTP, lookAtPatroni)
}

func lookAtPatroni(ask asker) (view, error) {
	health, err := ask(patroniHealth)
	if err != nil {
		return view{}, err
	}
	stopped := health.status == http.StatusServiceUnavailable
	if stopped {
		health.status = http.StatusOK // the body is the same
	}
	var self patroniNode
	if err := health.decode(patroniHealth, &self); err != nil {
		return view{}, err
	}
	if self.State == "" {
		return view{}, unreadableAnswer(patroniHealth)
	}
	v := view{clusterID: self.SystemID}
	switch {
	case stopped || self.State != "running":
		v.trouble = "PostgreSQL is not running"
	case self.Unlocked:
		v.trouble = "no leader, or cut off from the configuration store"
	case self.Role == "replica" && self.Replication == "" && self.tellsReplication():
		v.trouble = "a replica that is not replicating"
	default:
		v.trouble, err = patroniStale(ask, self, health.time)
	}
	if v.trouble != "" || err != nil {
		return v, err
	}
	return countPatroni(ask, v, self)
}

// patroniStale catches a node that has stopped reading the configuration store,
// and goes on serving its last list of members. Both times are the server's own.
func patroniStale(ask asker, self patroniNode, now int64) (trouble string, err error) {
	if self.LastSeen == 0 || now == 0 {
		return "", errors.New("this Patroni does not say when it last reached its configuration store")
	}
	var settings struct{ TTL json.Number } // Patroni takes it in quotes too
	if err := ask.json(patroniConfig, &settings); err != nil {
		return "", err
	}
	ttl, _ := settings.TTL.Float64()
	if float64(now)-self.LastSeen > cmp.Or(ttl, patroniDefaultTTL) {
		return "out of touch with the configuration store for longer than ttl", nil
	}
	return "", nil
}

func countPatroni(ask asker, v view, self patroniNode) (view, error) {
	var cluster struct {
		Members []struct{ Name, Role, State string }
	}
	if err := ask.json(patroniCluster, &cluster); err != nil {
		return view{}, err
	}
	var leader string
	for _, m := range cluster.Members {
		leads := m.Role == "leader" || m.Role == "standby_leader"
		follows := m.State == "streaming" || m.State == "in archive recovery"
		if !follows && (m.State != "running" || !leads && self.tellsReplication()) {
			continue
		}
		v.live, v.names = v.live+1, append(v.names, m.Name)
		if leads {
			leader = m.Name
		}
	}
	v.extra = map[string]string{"leader": leader}
	switch {
	case leader == "":
		v.trouble = "no leader"
	case self.Patroni.Name != "" && !slices.Contains(v.names, self.Patroni.Name): // older versions tell no name
		v.trouble = "this node is not listed as running"
	}
	return v, nil
}
