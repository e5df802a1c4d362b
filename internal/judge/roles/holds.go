package roles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// maxHolders bounds the statement of a role that a script holds under ever new names.
const maxHolders = 32

// Hold takes a role out of service. A holder that has a hold already only changes what that says.
func (s *Set) Hold(r *Role, hold readiness.Hold) (*Command, error) {
	old, held := r.state.HeldBy(hold.By)
	hold.Why, hold.Drain = cmp.Or(hold.Why, old.Why), old.Drain
	if held && hold == old {
		return nil, nil
	}
	if err := r.RoomFor(hold.By); err != nil {
		return nil, err
	}
	return s.Command(r, "hold", verdict.Hold(hold)), nil
}

// RoomFor refuses one holder too many.
func (r *Role) RoomFor(holder string) error {
	if _, held := r.state.HeldBy(holder); held || len(r.state.Holds) < maxHolders {
		return nil
	}
	return Refuse(Invalid, "role %s has the limit of %d holders already; release some", r.Name, maxHolders)
}

// Release lifts a holder's hold, or all if holder is "". If that would put a change
// into service that no begin has followed, the old deployment is judged anew.
func (s *Set) Release(r *Role, holder string) *Command {
	st := &r.state
	_, held := st.HeldBy(holder)
	if holder == "" && len(st.Holds) == 0 && r.Draining == "" || holder != "" && !held && r.Draining != holder {
		return nil
	}
	c := &Command{Role: r}
	liftsLast := held && len(st.Holds) == 1 || holder == "" && len(st.Holds) > 0
	if liftsLast && r.change.Changing && !st.Latched {
		// Only a deployment has a trial and a latch, so half of the first change needs an id too.
		id := cmp.Or(st.Deployment, names.AfterTime(s.wall))
		c = s.judgeAgain(r, id)
		c.Notes = []string{fmt.Sprintf("a change of %s was started and never finished, so whatever it left is judged in full, as deployment %q",
			r.Name, id)}
	}
	c.name, c.events = "release", append(c.events, verdict.Release{By: holder})
	return c
}

// TakesOut reports whether the command holds a role that was not held.
func (c *Command) TakesOut() bool {
	return c != nil && len(c.Role.state.Holds) == 0 && slices.ContainsFunc(c.events, func(e verdict.Event) bool {
		_, holds := e.(verdict.Hold)
		return holds
	})
}

// foremost picks the one hold that stands for all: an operator's, or else the oldest.
func foremost(holds []readiness.Hold) *readiness.Hold {
	if len(holds) == 0 {
		return nil
	}
	i := slices.IndexFunc(holds, func(h readiness.Hold) bool { return h.By == protocol.ByOperator })
	return new(holds[max(i, 0)])
}

func (r *Role) holdCause() string {
	holds := r.state.Holds
	hold, why := holds[0], ""
	if hold.Why != "" {
		why = " (" + hold.Why + ")"
	}
	switch {
	case len(holds) > 1:
		return fmt.Sprintf("out of service, held by %s, until each has released it, or readyd release %s", listHolders(holds), r.Name)
	case hold.Drain == readiness.DrainUnfinished && r.Draining != "":
		return "out of service while a drain runs"
	case hold.Drain == readiness.DrainUnfinished:
		return "out of service (the drain did not finish); drain again, or readyd release " + r.Name
	case hold.By == protocol.ByDeploy:
		return "out of service" + why + "; if that deploy has ended, deploy again, or readyd release " + r.Name
	case hold.By != protocol.ByOperator && hold.By != protocol.ByDrain:
		return "out of service, held by " + listHolders(holds) + ", until readyd release " + r.Name
	}
	return "out of service" + why + " until readyd release " + r.Name
}

func listHolders(holds []readiness.Hold) string {
	var holders []string
	for _, hold := range holds {
		holders = append(holders, fmt.Sprintf("%s (%s)", hold.By, cmp.Or(hold.Why, "no reason given")))
	}
	return strings.Join(holders, " and ")
}
