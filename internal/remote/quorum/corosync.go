package quorum

import (
	"fmt"
	"strings"

	"github.com/readyd/readyd/config"
)

const (
	corosyncStatus = "corosync-quorumtool -s -i"
	corosyncName   = "corosync-cmapctl -g totem.cluster_name"
)

func newCorosync(t *config.Table) system {
	return system{open: readCommandSession(t).open, look: lookAtCorosync}
}

// lookAtCorosync counts nodes and not votes, which weights and a quorum device
// add to. It reads the report and not the exit code, whose meaning differs
// between versions.
func lookAtCorosync(ask asker) (view, error) {
	r, err := ask(corosyncStatus)
	if err != nil {
		return view{}, err
	}
	s := fields(r.body, ":")
	nodes, counted := number(s["Nodes"])
	if !counted && r.status != 0 {
		return view{}, fmt.Errorf("corosync-quorumtool exited %d: corosync is not running, or this user may not ask it", r.status)
	}
	if nodes == 0 || s["Quorate"] != "Yes" && s["Quorate"] != "No" {
		return view{}, unreadableAnswer("corosync-quorumtool")
	}
	v := view{live: nodes, names: corosyncMembers(r.body)}
	if s["Quorate"] == "No" {
		v.trouble = "not quorate"
	}
	// A cluster need not have a name, and then the command fails.
	if r, err = ask(corosyncName); r.status == 0 {
		v.clusterID = fields(r.body, "=")["totem.cluster_name (str)"]
	}
	return v, err
}

// corosyncMembers returns each row's node id and addresses. Id 0 is a quorum device.
func corosyncMembers(report string) (names []string) {
	_, table, _ := strings.Cut(report, "Membership information")
	for line := range strings.Lines(table) {
		row := strings.Fields(strings.ReplaceAll(line, "(local)", ""))
		if len(row) < 3 {
			continue
		}
		if _, isRow := number(row[1]); isRow && row[0] != "0" {
			names = append(names, row[0]+" "+row[len(row)-1])
		}
	}
	return names
}
