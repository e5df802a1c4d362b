package quorum

import (
	"cmp"
	"errors"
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
	State    string
	SystemID string  `json:"database_system_identifier"`
	Unlocked bool    `json:"cluster_unlocked"`
	LastSeen float64 `json:"dcs_last_seen"`
	Patroni  struct{ Name string }
}

func newPatroni(t *config.Table) system {
	requireWholeLogin(t)
	return system{open: readServer(t, "8008", true).openHTTP, look: lookAtPatroni}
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
		v.trouble = "no leader"
	default:
		v.trouble, err = patroniStale(ask, self, health.time)
	}
	if v.trouble != "" || err != nil {
		return v, err
	}
	return countPatroni(ask, v, self.Patroni.Name)
}

// patroniStale catches a node that is cut off from the configuration store: it
// goes on serving its last list of members. Both times are the server's own.
func patroniStale(ask asker, self patroniNode, now int64) (trouble string, err error) {
	if self.LastSeen == 0 || now == 0 {
		return "", errors.New("this Patroni does not say when it last reached its configuration store")
	}
	var settings struct{ TTL float64 }
	if err := ask.json(patroniConfig, &settings); err != nil {
		return "", err
	}
	if float64(now)-self.LastSeen > cmp.Or(settings.TTL, patroniDefaultTTL) {
		return "out of touch with the configuration store for longer than ttl", nil
	}
	return "", nil
}

// countPatroni takes "" as the node's name from versions that do not tell it.
func countPatroni(ask asker, v view, name string) (view, error) {
	var cluster struct {
		Members []struct{ Name, Role, State string }
	}
	if err := ask.json(patroniCluster, &cluster); err != nil {
		return view{}, err
	}
	var leader string
	for _, m := range cluster.Members {
		if m.State != "running" && m.State != "streaming" && m.State != "in archive recovery" {
			continue
		}
		v.live, v.names = v.live+1, append(v.names, m.Name)
		if m.Role == "leader" || m.Role == "standby_leader" {
			leader = m.Name
		}
	}
	v.extra = map[string]string{"leader": leader}
	switch {
	case leader == "":
		v.trouble = "no leader"
	case name != "" && !slices.Contains(v.names, name):
		v.trouble = "this node is not listed as running"
	}
	return v, nil
}
