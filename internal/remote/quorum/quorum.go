// Package quorum asks a cluster's local member how it stands, and judges its
// live members against the size that the operator declared.
//
// Each system has a file that turns replies into a view. How the replies are
// fetched is kept apart, behind a session, so that recorded ones can stand in.
package quorum

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/readiness"
)

// system is one kind of cluster, as configured.
type system struct {
	address string // "" if it is asked through a command
	open    func(context.Context) (session, error)
	look    func(asker) (view, error)
}

func systems() map[string]func(*config.Table) system {
	return map[string]func(*config.Table) system{
		"corosync":  newCorosync,
		"etcd":      newEtcd,
		"galera":    newGalera,
		"pacemaker": newPacemaker,
		"patroni":   newPatroni,
		"rabbitmq":  newRabbitMQ,
		"sentinel":  newSentinel,
		"zookeeper": newZooKeeper,
	}
}

// session is one run's conversation with a server. Its errors, like those of a
// system, are in readyd's own words and may be published.
type session interface {
	ask(ctx context.Context, request string) (reply, error)
	close()
}

type asker func(request string) (reply, error)

type reply struct {
	// status is an HTTP status, an exit code or a protocol's error code.
	status int
	body   string
	// time is the server's clock in Unix seconds, where it tells.
	time int64
}

// down is an error that shows the server not to be working. Any other error
// only means that readyd could not look.
type down struct{ error }

func (d down) Unwrap() error { return d.error }

func unreadableAnswer(request string) error {
	request, _, _ = strings.Cut(request, "?")
	return fmt.Errorf("the answer to %s could not be understood", request)
}

// lacking is the error for a field whose absence would otherwise read as an answer.
func lacking(request, field string) error {
	request, _, _ = strings.Cut(request, "?")
	return fmt.Errorf("the answer to %s lacks %s", request, field)
}

// require returns an error unless each of the named fields has a value.
func require(request string, all map[string]string, names ...string) error {
	for _, name := range names {
		if all[name] == "" {
			return lacking(request, name)
		}
	}
	return nil
}

// fields reads lines that hold a name, the separator and a value.
func fields(body, separator string) map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(body) {
		if name, value, ok := strings.Cut(line, separator); ok {
			all[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return all
}

// number reads a count, and reports whether it is one.
func number(s string) (int, bool) {
	n, err := strconv.ParseUint(s, 10, 24)
	return int(n), err == nil
}

// Cluster is one configured quorum probe.
type Cluster struct {
	size, min int
	system    system
	// waived names the fault that may go unchecked.
	waived string
}

// Result is what one look at the cluster showed.
type Result struct {
	Outcome readiness.Result
	Cause   string
	// Output is the latest reply where it was not understood, for local eyes only.
	Output string
	Values map[string]string
	// Absent marks a failure that is a clear no: nothing listens, or a sound member
	// counts too few. One with an alarm, or in an election, is still a member.
	Absent bool
	// Starved marks an unknown result that comes of readyd's own want of resources.
	Starved bool
}

// New reads a quorum probe's keys. Mistakes are recorded in the table.
func New(t *config.Table) *Cluster {
	c, all := &Cluster{}, systems()
	name := t.Kind("system", slices.Sorted(maps.Keys(all))...)
	t.Require("size")
	c.size = t.Int("size", 0, 1)
	c.min = t.Int("min", majority(c.size), 1)
	if c.size > 0 && c.min > c.size {
		t.Errorf("min", "min is %d, but size declares only %d members; min must be at most size", c.min, c.size)
	}
	if name != "" {
		c.system = all[name](t)
	}
	if fault := map[string]string{"rabbitmq": "partitions", "patroni": "replication"}[name]; fault != "" {
		c.waived = t.Choice("waive", "", fault)
	}
	return c
}

// Size returns the declared size.
func (c *Cluster) Size() int { return c.size }

// Address returns the member's address, or "" if it is asked through a command.
func (c *Cluster) Address() string { return c.system.address }

// Check looks once. Calls must not overlap.
func (c *Cluster) Check(ctx context.Context) Result {
	s, err := c.system.open(ctx)
	if err != nil {
		return blind(err, "")
	}
	defer s.close()
	var latest reply
	v, err := c.system.look(func(request string) (_ reply, err error) {
		latest, err = s.ask(ctx, request)
		return latest, err
	})
	if err != nil {
		return blind(err, latest.body)
	}
	r := v.judge(c.size, c.min)
	if r.Outcome == readiness.Pass && v.unchecked != "" && v.unchecked != c.waived {
		r.Outcome = readiness.Unknown
		r.Cause = fmt.Sprintf("%s, or write waive = %q", v.whyUnchecked, v.unchecked)
	}
	return r
}

func blind(err error, output string) Result {
	r := Result{Outcome: readiness.Unknown, Cause: err.Error(), Output: output, Starved: netclient.Starved(err) || errors.Is(err, errStarved)}
	if _, ok := errors.AsType[down](err); ok {
		r.Outcome, r.Absent = readiness.Fail, netclient.Refused(err)
	}
	return r
}
