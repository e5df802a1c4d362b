package quorum

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/netclient"
)

const (
	galeraStatus = "SHOW GLOBAL STATUS LIKE 'wsrep%'"
	// A node that has been told to turn clients away shows it in no status value.
	galeraVariables = "SHOW GLOBAL VARIABLES WHERE Variable_name IN " +
		"('wsrep_on', 'wsrep_reject_queries', 'wsrep_sst_donor_rejects_queries', 'pxc_maint_mode')"

	galeraJoiner = "1"
	galeraDonor  = "2"
	galeraJoined = "3"
	galeraSynced = "4"
)

type galera struct {
	allowDonor bool
	minWeight  int
}

func newGalera(t *config.Table) system {
	t.Require("user")
	g := galera{allowDonor: t.Bool("allow_donor", false), minWeight: t.Int("min_weight", 0, 1)}
	member := server{netclient.ReadServer(t, netclient.Options{Port: "3306", Login: true, HashedLogin: true})}
	return member.system(mysqlOpener(), g.look)
}

func (g galera) look(ask asker) (view, error) {
	var body string
	for _, statement := range []string{galeraVariables, galeraStatus} {
		r, err := ask(statement)
		if err != nil {
			return view{}, err
		}
		body += r.body
	}
	s := fields(body, "\t")
	// A server without a provider has no state.
	if s["wsrep_on"] == "OFF" || s["wsrep_cluster_status"]+s["wsrep_connected"] == "" {
		return view{trouble: "Galera replication is off on this server"}, nil
	}
	if err := require("SHOW STATUS", s, "wsrep_connected", "wsrep_cluster_status"); err != nil {
		return view{}, err
	}
	size, ok := number(s["wsrep_cluster_size"])
	if !ok {
		return view{}, unreadableAnswer("SHOW STATUS")
	}
	if err := g.complete(s); err != nil {
		return view{}, err
	}
	v := view{live: size, trouble: g.trouble(s), uncounted: "the node counts none", extra: map[string]string{"weight": s["wsrep_cluster_weight"]}}
	// Before it first joins, a node's UUID is all zeros.
	if id := s["wsrep_cluster_state_uuid"]; strings.Trim(id, "0-") != "" {
		v.clusterID = id
	}
	v.names = galeraNames(s["wsrep_incoming_addresses"])
	return v, nil
}

// complete checks that a member of a Primary component has told all that trouble looks at.
func (g galera) complete(s map[string]string) error {
	if s["wsrep_connected"] != "ON" || s["wsrep_cluster_status"] != "Primary" {
		return nil
	}
	variables := []string{"wsrep_reject_queries"}
	if s["pxc_maint_mode"] == "" { // Percona has that, and no global wsrep_on
		variables = append(variables, "wsrep_on")
	}
	if s["wsrep_local_state"] == galeraDonor && g.allowDonor {
		variables = append(variables, "wsrep_sst_donor_rejects_queries")
	}
	return cmp.Or(require("SHOW STATUS", s, "wsrep_local_state", "wsrep_ready", "wsrep_cluster_state_uuid"), require("SHOW VARIABLES", s, variables...))
}

func (g galera) trouble(s map[string]string) string {
	state := s["wsrep_local_state"]
	weight, weighed := number(s["wsrep_cluster_weight"])
	switch {
	case s["wsrep_connected"] != "ON":
		return "disconnected from the cluster"
	case s["wsrep_cluster_status"] != "Primary":
		return "non-Primary"
	case state == galeraJoiner, state == galeraJoined:
		return "still catching up with the cluster"
	case state == galeraDonor && !g.allowDonor:
		return "a donor or desynced (allow_donor accepts that)"
	case state == galeraDonor && s["wsrep_sst_donor_rejects_queries"] == "ON":
		return "a donor that rejects queries (wsrep_sst_donor_rejects_queries)"
	case state != galeraDonor && state != galeraSynced:
		return "not synced"
	case s["wsrep_reject_queries"] != "NONE":
		return "rejecting queries (wsrep_reject_queries)"
	case cmp.Or(s["pxc_maint_mode"], "DISABLED") != "DISABLED":
		return "in maintenance (pxc_maint_mode)"
	case s["wsrep_ready"] != "ON":
		return "not accepting queries (wsrep_ready is off)"
	case g.minWeight > 0 && !weighed:
		return "min_weight is set, but this Galera tells no weight"
	case weight < g.minWeight:
		return fmt.Sprintf("the weight is %d and min_weight is %d", weight, g.minWeight)
	}
	return ""
}

// galeraNames returns the members' client addresses, or nil unless they tell
// one machine from another. An arbitrator has none, and is left out.
func galeraNames(list string) []string {
	var names []string
	for name := range strings.SplitSeq(list, ",") {
		host, _, _ := strings.Cut(name, ":")
		address, _ := netip.ParseAddrPort(name)
		switch {
		case name == "":
			continue
		case host == "AUTO", host == "undefined", host == "localhost", address.Addr().IsLoopback(), address.Addr().IsUnspecified(), slices.Contains(names, name):
			return nil
		}
		names = append(names, name)
	}
	return names
}
