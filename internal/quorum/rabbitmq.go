package quorum

import (
	"errors"
	"net/http"

	"github.com/readyd/readyd/config"
)

// The health checks under /api/health pass with most of the cluster down, so
// the nodes are counted instead.
const (
	rabbitOverview = "GET /api/overview?disable_stats=true&columns=node,cluster_name"
	rabbitNodes    = "GET /api/nodes?columns=name,running,partitions,being_drained,mem_alarm,disk_free_alarm"
)

type rabbitNode struct {
	Name       string
	Running    bool
	Partitions []string
	Drained    bool `json:"being_drained"`
	MemoryFull bool `json:"mem_alarm"`
	DiskFull   bool `json:"disk_free_alarm"`
}

func newRabbitMQ(t *config.Table) system {
	t.Require("user", "password")
	return readServer(t, "15672", true).system(server.openHTTP, lookAtRabbitMQ)
}

func lookAtRabbitMQ(ask asker) (view, error) {
	var overview struct {
		Node    string
		Cluster string `json:"cluster_name"`
	}
	if err := ask.json(rabbitOverview, &overview); err != nil {
		return view{}, err
	}
	if overview.Node == "" {
		return view{}, unreadableAnswer(rabbitOverview)
	}
	r, err := ask(rabbitNodes)
	if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden {
		return view{}, errors.New("the account may not list nodes; give it the monitoring tag")
	}
	var nodes []rabbitNode
	if err == nil {
		err = r.decode(rabbitNodes, &nodes)
	}
	if err != nil {
		return view{}, err
	}
	v := view{clusterID: overview.Cluster}
	var self rabbitNode
	var split bool
	for _, n := range nodes {
		if n.Running {
			v.live, v.names, split = v.live+1, append(v.names, n.Name), split || len(n.Partitions) > 0
		}
		if n.Name == overview.Node {
			self = n
		}
	}
	switch {
	case !self.Running:
		v.trouble = "this node is not running"
	case split:
		v.trouble = "the cluster has not recovered from a network partition"
	case self.Drained:
		v.trouble = "in maintenance mode"
	case self.MemoryFull:
		v.trouble = "a memory alarm blocks publishers"
	case self.DiskFull:
		v.trouble = "a disk alarm blocks publishers"
	}
	return v, nil
}
