package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/procfs"
)

// Unit is what systemd says of a unit that bears on its lines.
type Unit struct {
	Name string
	// Invocation is its present or latest run, or "".
	Invocation string

	restarts  int
	loaded    bool
	namespace string
	group     string
	members   []string
	// burst and interval are 0 where journald's own apply.
	burst    int
	interval time.Duration
}

// Units is a unit and its members.
type Units []Unit

// Describe returns a unit, and those that are PartOf it: an umbrella such as
// postgresql.service logs nothing itself. Without systemd it returns none.
func Describe(ctx context.Context, unit string) (Units, error) {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return nil, nil
	}
	var all Units
	for asked := []string{unit}; len(asked) > 0; {
		found, err := show(ctx, asked)
		if err != nil {
			return nil, err
		}
		all, asked = append(all, found...), nil
		for _, u := range found {
			for _, member := range u.members {
				if !slices.ContainsFunc(all, func(known Unit) bool { return known.Name == member }) {
					asked = append(asked, member)
				}
			}
		}
	}
	return all, nil
}

func show(ctx context.Context, names []string) (Units, error) {
	const properties = "Id,LoadState,InvocationID,LogNamespace,ControlGroup,ConsistsOf,LogRateLimitBurst,LogRateLimitIntervalUSec,NRestarts"
	cmd := exec.CommandContext(ctx, "systemctl", append([]string{"show", "--property=" + properties, "--"}, names...)...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = []string{"LC_ALL=C"}, "/", time.Second
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("systemctl failed (%w): %s", err, text.Line(strings.TrimSpace(string(failed.Stderr)), 200))
	} else if err != nil {
		return nil, fmt.Errorf("cannot run systemctl: %w", err)
	}
	return parseUnits(string(out)), nil
}

func parseUnits(out string) (units Units) {
	for block := range strings.SplitSeq(out, "\n\n") {
		values := map[string]string{}
		for line := range strings.Lines(block) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			values[key] = value
		}
		u := Unit{
			Name: values["Id"], Invocation: values["InvocationID"], loaded: values["LoadState"] == "loaded",
			namespace: values["LogNamespace"], group: values["ControlGroup"], interval: parseSpan(values["LogRateLimitIntervalUSec"]),
		}
		u.restarts, _ = strconv.Atoi(values["NRestarts"])      // only a service has it
		u.burst, _ = strconv.Atoi(values["LogRateLimitBurst"]) // systemd has it since 240
		for _, member := range strings.Fields(values["ConsistsOf"]) {
			// A name with a backslash is shown in quotes.
			if plain, err := strconv.Unquote(member); err == nil {
				member = plain
			}
			u.members = append(u.members, member)
		}
		if u.Name != "" {
			units = append(units, u)
		}
	}
	return units
}

// Exist reports whether systemd knows any of the units.
func (units Units) Exist() bool {
	return slices.ContainsFunc(units, func(u Unit) bool { return u.loaded })
}

// Namespace returns the [Query.Namespace] that holds the lines of all the units.
func (units Units) Namespace() string {
	if slices.ContainsFunc(units, func(u Unit) bool { return u.namespace != "" }) {
		return "*"
	}
	return ""
}

// Query selects the lines of the units that [Describe] gave for unit.
func (units Units) Query(unit string) Query {
	q := Query{Unit: unit, Namespace: units.Namespace()}
	for _, u := range units {
		q.Members = append(q.Members, u.Name)
	}
	return q
}

// Processes lists those of the units that can be seen.
func (units Units) Processes() (all []procfs.Stat) {
	for _, u := range units {
		if u.group != "" {
			found, _ := procfs.InCgroup(u.group) // the group goes when its unit stops
			all = append(all, found...)
		}
	}
	return all
}

// KeepsDying reports whether systemd has had to restart the unit, and its present run is under a minute old.
func (u Unit) KeepsDying() bool {
	lasted := func(p procfs.Stat) bool { return procfs.SinceBoot()-p.Started > time.Minute }
	return u.restarts > 0 && !slices.ContainsFunc(Units{u}.Processes(), lasted)
}

// WritesToJournal reports whether a process of the unit has a socket for its output,
// as systemd gives it, and has not swapped that for a file or /dev/null.
func (u Unit) WritesToJournal() bool {
	for _, p := range (Units{u}).Processes() {
		for _, fd := range []string{"1", "2"} {
			link, _ := os.Readlink("/proc/" + strconv.Itoa(p.PID) + "/fd/" + fd)
			if strings.HasPrefix(link, "socket:") {
				return true
			}
		}
	}
	return false
}
