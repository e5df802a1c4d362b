package heat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/operate/dropin"
	"github.com/readyd/readyd/readiness"
)

// margin is added to the time that the roles may take, so that their verdict comes first.
const margin = time.Minute

// ErrInvalid marks a job that is wrong in itself, and has changed nothing.
var ErrInvalid = errors.New("nothing was installed")

// Hook carries out software deployments whose config is readyd's.
type Hook struct {
	// ConfigDir is the absolute path of the folder that the agent reads.
	ConfigDir string
	Socket    string
	// Load checks a configuration as the agent would.
	Load func(path string) (*config.Config, error)
}

// Answer is what a job came to. It holds no probe's output.
type Answer struct {
	// Verdicts has a line for each role.
	Verdicts string
	// Proof is empty unless the roles were begun.
	Proof
}

// Run installs the job's roles, begins, and waits for them. Its error holds no probe's output.
func (h *Hook) Run(ctx context.Context, job *Job) (Answer, error) {
	start := time.Now()
	change := dropin.Change{Folder: h.ConfigDir, Name: job.File, Socket: h.Socket, AwaitAgent: true, Validate: h.Load}
	switch job.Action {
	case "SUSPEND":
		return Answer{Verdicts: "nothing to do on SUSPEND"}, nil
	case "DELETE":
		if err := h.apply(ctx, change, start.Add(job.timeLimit(nil))); err != nil {
			return Answer{}, err
		}
		return Answer{Verdicts: "removed " + job.File}, nil
	}
	names := job.Roles
	if len(names) == 0 {
		names = job.Config.Roles()
	}
	slices.Sort(names)
	names = slices.Compact(names)
	var roles []*config.Role
	change.Document, change.Needs = job.Config, names
	change.Validate = func(folder string) (*config.Config, error) {
		cfg, err := h.Load(folder)
		if err == nil {
			roles, err = pick(cfg, names)
		}
		return cfg, err
	}
	// A dry run comes first, since the roles say how long to wait for an agent that is yet to start.
	rehearsal := change
	rehearsal.DryRun = true
	if err := h.apply(ctx, rehearsal, start.Add(job.timeLimit(nil))); err != nil {
		return Answer{}, err
	}
	deadline := start.Add(job.timeLimit(roles))
	if err := h.apply(ctx, change, deadline); err != nil {
		return Answer{}, err
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for _, role := range roles {
		if _, err := control.New(h.Socket).Command(ctx, role.Name, "begin", protocol.Begin{Deployment: job.Deployment}); err != nil {
			return Answer{}, err
		}
	}
	verdicts, err := h.wait(ctx, names, job.Deployment)
	proof, unproven := Prove(context.WithoutCancel(ctx), control.New(h.Socket), names)
	if unproven != nil {
		verdicts += "\nno key or statement to give: " + unproven.Error()
	}
	return Answer{verdicts, proof}, err
}

// pick returns the named roles, each after those that it requires.
func pick(cfg *config.Config, names []string) (roles []*config.Role, err error) {
	if len(names) == 0 {
		return nil, errors.New("there is no role to wait for; put a [role.NAME] in the config, or name one in the input roles")
	}
	var known []string
	for _, role := range cfg.Roles {
		known = append(known, role.Name)
		if slices.Contains(names, role.Name) {
			roles = append(roles, role)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("input roles: there is no role %q; %s", name, text.Suggest(name, known))
		}
	}
	return roles, nil
}

func (j *Job) timeLimit(roles []*config.Role) time.Duration {
	var longest time.Duration
	for _, role := range roles {
		longest = max(longest, role.Deadline+role.Settle+role.Trial)
	}
	return cmp.Or(j.Timeout, longest+margin)
}

func (h *Hook) apply(ctx context.Context, change dropin.Change, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	result := change.Apply(ctx)
	why := strings.Join(result.Errors, "\n")
	switch {
	case result.Agent == "absent": // the file is valid, and waits for its agent
		return reworded{readiness.ErrNoAnswer, control.NoAgent{Socket: h.Socket}.Error()}
	case result.Outcome == dropin.NoAnswer:
		return reworded{readiness.ErrNoAnswer, why}
	case result.Outcome != dropin.Done:
		return fmt.Errorf("%w: %s", ErrInvalid, why)
	}
	return nil
}

func (h *Hook) wait(ctx context.Context, roles []string, deployment string) (string, error) {
	// The roles have just begun, so even a failure from before the wait is this deployment's.
	goal := readiness.Goal{FailFast: true, Roles: roles, Nodes: []string{"unix:" + h.Socket}, Deployment: deployment}
	tallies, err := new(readiness.Client).Wait(ctx, goal)
	var all, unready []string
	for _, tally := range tallies {
		for _, a := range tally.Answers {
			if a.Statement != nil {
				all = append(all, describe(a.Statement))
			}
			switch {
			case a.Err == nil:
			case a.Statement != nil && a.Statement.State != readiness.Ready:
				unready = append(unready, describe(a.Statement))
			default:
				unready = append(unready, a.Role+": "+a.Err.Error())
			}
		}
	}
	if err != nil && len(unready) > 0 {
		err = reworded{err, strings.Join(unready, "; ")}
	}
	return strings.Join(all, "\n"), err
}

// reworded is an error of one kind, in other words.
type reworded struct {
	error
	words string
}

func (e reworded) Error() string { return e.words }
func (e reworded) Unwrap() error { return e.error }
