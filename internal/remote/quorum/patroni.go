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

	patroniDefaultTTL  = 30
	patroniFromArchive = "in archive recovery"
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

// since reports whether this Patroni has at least a version. One that tells none is taken for new.
func (n patroniNode) since(least ...int) bool {
	version := make([]int, 3)
	_, err := fmt.Sscanf(n.Patroni.Version, "%d.%d.%d", &version[0], &version[1], &version[2])
	return err != nil || slices.Compare(version, least) >= 0
}

// tellsReplication means that a replica that is merely "running" has stopped following the leader.
func (n patroniNode) tellsReplication() bool { return n.since(3, 0, 4) }

type patroni struct{ allowArchiveRecovery bool }

// follows judges a replica's state. Patroni says "in archive recovery" of any replica that has a
// restore_command and is not streaming, whether or not anything arrives.
func (p patroni) follows(state string) bool {
	return state == "streaming" || state == patroniFromArchive && p.allowArchiveRecovery
}

func newPatroni(t *config.Table) system {
	requireWholeLogin(t)
	p := patroni{allowArchiveRecovery: t.Bool("allow_archive_recovery", false)}
	return readServer(t, "8008", true).system(server.openHTTP, p.look)
}

func (p patroni) look(ask asker) (view, error) {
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
	if !self.tellsReplication() {
		v.unchecked, v.whyUnchecked = "replication", "this Patroni does not say whether replicas are streaming; upgrade it to 3.0.4"
	}
	primary := self.Role == "primary" || self.Role == "master"
	switch {
	case stopped || self.State != "running":
		v.trouble = "PostgreSQL is not running"
	case self.Unlocked:
		v.trouble = "no leader, or cut off from the configuration store"
	case self.Role == "":
		err = lacking(patroniHealth, "role")
	case self.SystemID == "":
		err = lacking(patroniHealth, "database_system_identifier")
	case self.Patroni.Name == "" && self.since(4):
		err = lacking(patroniHealth, "patroni.name")
	case self.Replication == patroniFromArchive && !p.allowArchiveRecovery:
		v.trouble = "a replica that is not streaming, but in archive recovery (allow_archive_recovery accepts that)"
	case !primary && self.tellsReplication() && !p.follows(self.Replication):
		v.trouble = "a replica that is not replicating"
	default:
		v.trouble, err = patroniStale(ask, self, health.time)
	}
	if v.trouble != "" || err != nil {
		return v, err
	}
	return p.count(ask, v, self)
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

func (p patroni) count(ask asker, v view, self patroniNode) (view, error) {
	var cluster struct {
		Members []struct {
			Name, Role string
			State      *string
		}
	}
	if err := ask.json(patroniCluster, &cluster); err != nil {
		return view{}, err
	}
	if cluster.Members == nil {
		return view{}, lacking(patroniCluster, "members")
	}
	leader, leaderless := "", "no leader"
	for _, m := range cluster.Members {
		if m.Name == "" || m.Role == "" || m.State == nil {
			return view{}, lacking(patroniCluster, "a member's name, role or state")
		}
		leads := m.Role == "leader" || m.Role == "standby_leader"
		if !p.follows(*m.State) && (*m.State != "running" || m.Role != "leader" && self.tellsReplication()) {
			if m.Role == "standby_leader" {
				leaderless = "the standby leader is not streaming"
			}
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
		v.trouble = leaderless
	case self.Patroni.Name != "" && !slices.Contains(v.names, self.Patroni.Name): // older versions tell no name
		v.trouble = "this node is not listed as running"
	}
	return v, nil
}
