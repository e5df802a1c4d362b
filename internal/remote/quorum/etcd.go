package quorum

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/readyd/readyd/config"
)

const (
	etcdStatus  = "POST /v3/maintenance/status"
	etcdMembers = "POST /v3/cluster/member/list"
	etcdMetrics = "GET /metrics"
	etcdHealth  = "GET /health"

	etcdNoLeader = "no leader"
	etcdLearner  = "a learner, which has no vote"
)

func newEtcd(t *config.Table) system {
	requireWholeLogin(t)
	login := &etcdLogin{server: readServer(t, "2379", true)}
	return system{address: login.Address, open: login.open, look: lookAtEtcd}
}

// etcdID is decimal in JSON, and hexadecimal in metrics and in etcdctl.
func etcdID(id uint64) string { return fmt.Sprintf("%x", id) }

// lookAtEtcd needs all four answers: status and the member list are served
// without quorum, only the metrics tell who lives, and only the health check
// reads through the leader.
func lookAtEtcd(ask asker) (view, error) {
	var status struct {
		Header struct {
			Cluster uint64 `json:"cluster_id,string"`
			Member  uint64 `json:"member_id,string"`
		}
		Leader    uint64 `json:",string"`
		IsLearner bool
		Errors    []string
	}
	if err := ask.json(etcdStatus, &status); err != nil {
		return view{}, err
	}
	if status.Header.Cluster == 0 || status.Header.Member == 0 {
		return view{}, unreadableAnswer(etcdStatus)
	}
	v := view{clusterID: etcdID(status.Header.Cluster)}
	if status.IsLearner {
		v.trouble = etcdLearner
		return v, nil
	}
	self := etcdID(status.Header.Member)
	var err error
	if v.names, err = etcdVoters(ask); err != nil {
		return view{}, err
	}
	if v.live, err = etcdLive(ask, self, v.names); err != nil {
		return view{}, err
	}
	alarms := strings.Join(status.Errors, " ")
	switch {
	case !slices.Contains(v.names, self):
		v.trouble = "not in the cluster's member list"
	case status.Leader == 0:
		v.trouble = etcdNoLeader
	case strings.Contains(alarms, "NOSPACE"):
		v.trouble = "the NOSPACE alarm stops all writes"
	case strings.Contains(alarms, "CORRUPT"):
		v.trouble = "the CORRUPT alarm is raised"
	default:
		v.extra = map[string]string{"leader": etcdID(status.Leader)}
		v.trouble, err = etcdUnhealthy(ask)
	}
	return v, err
}

// etcdVoters leaves out learners, which are listed before they ever start.
func etcdVoters(ask asker) ([]string, error) {
	var list struct {
		Members []struct {
			ID        uint64 `json:",string"`
			IsLearner bool
		}
	}
	err := ask.json(etcdMembers, &list)
	var voters []string
	if err == nil && list.Members == nil {
		err = lacking(etcdMembers, "members")
	}
	for _, m := range list.Members {
		if m.ID == 0 {
			err = lacking(etcdMembers, "a member's ID")
		}
		if !m.IsLearner {
			voters = append(voters, etcdID(m.ID))
		}
	}
	slices.Sort(voters)
	return slices.Compact(voters), err
}

func etcdLive(ask asker, self string, voters []string) (live int, err error) {
	r, err := ask(etcdMetrics)
	if err != nil {
		return 0, err
	}
	if r.status != http.StatusOK {
		return 0, wrongStatus(etcdMetrics, r.status)
	}
	if !strings.Contains(r.body, "etcd_server_has_leader") {
		return 0, unreadableAnswer(etcdMetrics)
	}
	for _, id := range voters {
		if id == self || strings.Contains(r.body, fmt.Sprintf("\netcd_network_active_peers{Local=%q,Remote=%q} 1\n", self, id)) {
			live++
		}
	}
	return live, nil
}

func etcdUnhealthy(ask asker) (trouble string, err error) {
	r, err := ask(etcdHealth)
	if err != nil {
		return "", err
	}
	if r.status == http.StatusServiceUnavailable {
		return "a read through the leader failed", nil
	}
	var health struct{ Health string }
	if err = r.decode(etcdHealth, &health); err == nil && health.Health != "true" {
		err = unreadableAnswer(etcdHealth)
	}
	return "", err
}
