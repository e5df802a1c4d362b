package quorum

import (
	"errors"
	"net/http"
	"strings"

	"github.com/readyd/readyd/config"
)

const (
	rabbitOverview = "GET /api/overview?disable_stats=true&columns=node,cluster_name"
	// The health checks pass with most of the cluster down, so the nodes are counted instead.
	rabbitNodes = "GET /api/nodes?columns=name,running,partitions,being_drained,mem_alarm,disk_free_alarm"
	// The list of nodes has its alarms from the metrics collector, which may be behind or off.
	rabbitAlarms = "GET /api/health/checks/local-alarms"

	rabbitMemoryAlarm = "a memory alarm blocks publishers"
	rabbitDiskAlarm   = "a disk alarm blocks publishers"
)

type rabbitNode struct {
	Name       string
	Running    *bool
	Partitions *[]string
	// A version that does not tell this closes the management port in maintenance mode.
	Drained    bool  `json:"being_drained"`
	MemoryFull *bool `json:"mem_alarm"`
	DiskFull   *bool `json:"disk_free_alarm"`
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
	// With no name set, each node makes one up from its own name and host.
	if prefix, _, _ := strings.Cut(overview.Node, "@"); strings.HasPrefix(overview.Cluster, prefix+"@") {
		v.clusterID = ""
	}
	var self *rabbitNode
	var split bool
	for _, n := range nodes {
		if n.Name == "" || n.Running == nil {
			return view{}, lacking(rabbitNodes, "a node's name or whether it runs")
		}
		if !*n.Running {
			continue
		}
		v.live, v.names, split = v.live+1, append(v.names, n.Name), split || n.Partitions != nil && len(*n.Partitions) > 0
		if n.Name == overview.Node {
			self = &n
		}
	}
	switch {
	case self == nil:
		v.trouble = "this node is not running"
	case split:
		v.trouble = "the cluster has not recovered from a network partition"
	case self.Drained:
		v.trouble = "in maintenance mode"
	default:
		if self.Partitions == nil {
			v.unchecked, v.whyUnchecked = "partitions", "RabbitMQ does not say whether the cluster is partitioned; turn its metrics collector on"
		}
		v.trouble, err = rabbitAlarm(ask, self)
	}
	return v, err
}

func rabbitAlarm(ask asker, self *rabbitNode) (trouble string, err error) {
	switch {
	case self.MemoryFull != nil && *self.MemoryFull:
		return rabbitMemoryAlarm, nil
	case self.DiskFull != nil && *self.DiskFull:
		return rabbitDiskAlarm, nil
	}
	r, err := ask(rabbitAlarms)
	if err != nil || r.status == http.StatusNotFound && self.MemoryFull != nil && self.DiskFull != nil {
		return "", err // before 3.8.10 there is only the list of nodes
	}
	want := "ok"
	if r.status == http.StatusServiceUnavailable {
		r.status, want = http.StatusOK, "failed"
	}
	var check struct {
		Status string
		Alarms []struct{ Resource string }
	}
	switch err := r.decode(rabbitAlarms, &check); {
	case err != nil:
		return "", err
	case check.Status != want:
		return "", unreadableAnswer(rabbitAlarms)
	case want == "ok":
		return "", nil
	}
	for _, alarm := range check.Alarms {
		switch alarm.Resource {
		case "memory":
			return rabbitMemoryAlarm, nil
		case "disk":
			return rabbitDiskAlarm, nil
		}
	}
	return "an alarm is raised", nil
}
