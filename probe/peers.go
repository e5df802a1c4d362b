package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/internal/remote/nodes"
	"github.com/readyd/readyd/readiness"
)

// peers passes while a role is ready on enough other nodes.
type peers struct {
	peers          *nodes.Peers
	role           string
	count          int // 0 for every listed node but this one
	agree          []string
	sameDeployment bool
}

func peersHelp() config.Help {
	return config.Help{
		About: "A role is ready on enough other nodes.",
		Example: `role = "db"
nodes = ["db1", "db2", "db3"]
count = 2
trust = "/etc/readyd/keys"`,
		Keys: map[string]string{
			"role":            "The role on the other nodes.",
			"nodes":           "Their addresses, each `HOST[:PORT]`, a URL or `NAME=ADDRESS`; this node may be among them, and does not count.",
			"nodes_file":      "A file with one such address to a line, read at each run, in place of `nodes`.",
			"count":           "How many distinct nodes must be ready.",
			"agree":           "Values, as `PROBE.VALUE`, that they must share.",
			"same_deployment": "They must be on this role's deployment id.",
			"trust":           "Files or folders of the keys and CAs whose statements to believe.",
			"insecure":        "Believe any statement, in place of `trust`.",
			"match_names":     "Count a node only under its own name.",
			"token":           "The token that their listeners ask for.",
		},
		Defaults: map[string]string{
			"count": "all the others",
		},
	}
}

func newPeers(t *Keys) Checker {
	t.RetrySlowly()
	t.Require("role")
	p := &peers{
		peers: nodes.FromTable(t.Table, "nodes", "nodes_file"),
		role:  t.String("role", ""), count: t.Int("count", 0, 1),
		agree: t.Strings("agree"), sameDeployment: t.Bool("same_deployment", false),
	}
	if err := names.Check(p.role); err != nil && p.role != "" {
		t.Errorf("role", "role: %v", err)
	}
	if listed := p.peers.Listed(); listed > 0 && p.count > listed {
		t.Errorf("count", "count is %d, but nodes lists only %d", p.count, listed)
	}
	for _, path := range p.agree {
		if probe, value, _ := strings.Cut(path, "."); probe == "" || value == "" {
			t.Errorf("agree", "agree is %q; use PROBE.VALUE, as in galera.cluster_id", path)
		}
	}
	return p
}

func (p *peers) Check(ctx context.Context, in Input) Result {
	goal := readiness.Goal{Roles: []string{p.role}, Count: p.count, Agree: p.agree, Except: []string{in.NodeID}}
	if p.sameDeployment {
		goal.Deployment = in.Deployment
		if goal.Deployment == "" {
			return Unknown("same_deployment is set, but no deployment has begun")
		}
	}
	var err error
	if goal.Nodes, err = p.peers.List(); err != nil {
		return Unknown("%v", err)
	}
	client, err := p.peers.Client()
	if err != nil {
		return Unknown("%v", err)
	}
	var starved atomic.Bool
	client.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := netclient.DialContext(ctx, network, address)
		if netclient.Starved(err) {
			starved.Store(true)
		}
		return conn, err
	}
	// A node that is silent but not needed must not cost the run its time-out. It
	// gets a moment, in which a clone of a counted node would show.
	const grace = 100 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	enough := time.AfterFunc(time.Hour, cancel)
	defer enough.Stop()
	met := false
	goal.Progress = func(tallies []readiness.Tally) {
		if !met && tallies[0].Met() {
			deadline, _ := ctx.Deadline()
			met = enough.Reset(min(grace, time.Until(deadline)/2))
		}
	}
	tallies, err := client.Survey(ctx, goal)
	if tallies == nil {
		return Unknown("%v", err)
	}
	r := p.judge(tallies[0], goal.Deployment)
	if r.Outcome == readiness.Unknown && starved.Load() {
		r.Gap = CouldNotLook
	}
	r.Values = map[string]string{"ready": strconv.Itoa(tallies[0].Ready)}
	return r
}

// evidenceAge says how far back one must go for enough nodes to have seen themselves ready.
func evidenceAge(t readiness.Tally) time.Duration {
	const unheardOf = 100 * 365 * 24 * time.Hour // for a node that gives no age
	var ages []time.Duration
	for _, a := range t.Answers {
		if a.Err == nil {
			ages = append(ages, min(time.Since(a.Evidence), unheardOf))
		}
	}
	slices.Sort(ages)
	return ages[t.Need-1]
}

func (p *peers) judge(t readiness.Tally, deployment string) Result {
	if t.Met() {
		return Result{Outcome: readiness.Pass, Age: evidenceAge(t)}
	}
	cause := fmt.Sprintf("%s is ready on %d other nodes, and needs %d", p.role, t.Ready, t.Need)
	if t.Ready == 1 {
		cause = strings.Replace(cause, "other nodes", "other node", 1)
	}
	var unheard, notDown int
	for _, a := range t.Answers {
		if a.Err == nil {
			continue
		}
		switch s := a.Statement; {
		case errors.Is(a.Err, readiness.ErrNoAnswer), errors.Is(a.Err, readiness.ErrNotTrusted):
			unheard++
		case s == nil, s.State == readiness.Ready && (deployment == "" || s.Deployment == deployment):
			// "No such role" is not signed, and a node that only disagrees is up.
			notDown++
		}
		why := a.Err.Error()
		if a.Statement != nil && a.Statement.Cause != "" {
			// Nodes that depend on each other would quote each other's causes without end.
			why = strings.TrimSuffix(why, ": "+a.Statement.Cause)
		}
		cause += "; " + a.Node + ": " + why
	}
	switch {
	case t.Ready+unheard >= t.Need:
		return Unknown("%s", cause)
	case t.Ready+unheard+notDown >= t.Need:
		return Fail("%s", cause)
	}
	return No("%s", cause)
}
