package heat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

const (
	// margin is added to the roles' own patience, so that their verdict comes first.
	margin = time.Minute
	// agentPause separates the tries to reach an agent that is still starting.
	agentPause = 250 * time.Millisecond
)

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

// Run installs the job's roles, begins, and waits for them. It returns their
// verdicts in words. Neither those nor the error hold a probe's output.
func (h *Hook) Run(ctx context.Context, job *Job) (string, error) {
	start := time.Now()
	switch job.Action {
	case "SUSPEND":
		return "nothing to do on SUSPEND", nil
	case "DELETE":
		_, err := h.install(ctx, &Job{File: job.File, Timeout: job.Timeout}, nil)
		if err != nil {
			return "", err
		}
		return "removed " + job.File, nil
	}
	names := job.Roles
	if len(names) == 0 {
		names = job.namedRoles()
	}
	slices.Sort(names)
	names = slices.Compact(names)
	roles, err := h.install(ctx, job, func(cfg *config.Config) ([]*config.Role, error) { return pick(cfg, names) })
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithDeadline(ctx, start.Add(job.patience(roles)))
	defer cancel()
	for _, role := range roles {
		if _, err := control.New(h.Socket).Command(ctx, role.Name, "begin", control.Begin{Deployment: job.Deployment}); err != nil {
			return "", err
		}
	}
	return h.wait(ctx, names, job.Deployment)
}

// pick returns the named roles, each after those that it requires.
func pick(cfg *config.Config, names []string) (roles []*config.Role, err error) {
	if len(names) == 0 {
		return nil, errors.New("there is no role to wait for; put a [role.NAME] in the config, or name one in the input roles")
	}
	var known []string
	for _, role := range cfg.Roles {
		if known = append(known, role.Name); slices.Contains(names, role.Name) {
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

func (j *Job) patience(roles []*config.Role) time.Duration {
	var longest time.Duration
	for _, role := range roles {
		longest = max(longest, role.Deadline+role.Settle)
	}
	return cmp.Or(j.Timeout, longest+margin)
}

// install puts the job's config in force, and returns the roles that choose picks from it.
func (h *Hook) install(ctx context.Context, job *Job, choose func(*config.Config) ([]*config.Role, error)) ([]*config.Role, error) {
	file := dropIn{h.ConfigDir, job.File}
	locking, cancel := context.WithTimeout(ctx, job.patience(nil))
	defer cancel()
	unlock, err := file.lock(locking)
	if err != nil {
		return nil, invalid(err)
	}
	defer unlock()

	content := job.Config
	if len(bytes.TrimSpace(content)) == 0 {
		content = nil
	}
	var roles []*config.Role
	cfg, err := file.rehearse(content, h.Load)
	if err == nil && choose != nil {
		roles, err = choose(cfg)
	}
	var previous []byte
	if err == nil {
		previous, err = file.read()
	}
	if err == nil {
		err = file.write(content)
	}
	if err != nil {
		return nil, invalid(err)
	}

	ctx, cancel = context.WithTimeout(ctx, job.patience(roles))
	defer cancel()
	err = h.enforce(ctx, roles)
	if err == nil || errors.Is(err, readiness.ErrNoAnswer) {
		return roles, err // a valid file may wait for its agent
	}
	if failed := file.write(previous); failed != nil {
		return nil, fmt.Errorf("%w; and the earlier %s could not be put back: %w", err, file.path(), failed)
	}
	_, _ = h.reload(ctx) // in case the agent did take the file
	return nil, invalid(err)
}

func invalid(err error) error { return fmt.Errorf("%w: %w", ErrInvalid, err) }

// enforce makes sure that the agent has these very roles. One that reads another
// folder would judge the deployment by other probes.
func (h *Hook) enforce(ctx context.Context, roles []*config.Role) error {
	// The rehearsal's hashes will not do, since they cover the paths of its folder.
	cfg, err := h.Load(h.ConfigDir)
	if err != nil {
		return err
	}
	loaded, err := h.reload(ctx)
	if err != nil {
		return err
	}
	for _, role := range cfg.Roles {
		wanted := slices.ContainsFunc(roles, func(r *config.Role) bool { return r.Name == role.Name })
		if wanted && !slices.ContainsFunc(loaded, func(s *readiness.Statement) bool { return s.Role == role.Name && s.ConfigHash == role.Hash }) {
			return fmt.Errorf("the agent did not load the role %s from %s; give the hook the agent's --config", role.Name, h.ConfigDir)
		}
	}
	return nil
}

// reload waits for an agent that is still starting, and returns its statements.
func (h *Hook) reload(ctx context.Context) (all []*readiness.Statement, last error) {
	agent := control.New(h.Socket)
	for {
		err := agent.Post(ctx, "/v1/reload", nil, &control.Reloaded{})
		if err == nil {
			all, err = statements(ctx, agent)
		}
		if refusal, ok := errors.AsType[*control.Refusal](err); err == nil || ok && refusal.Status != http.StatusServiceUnavailable {
			return all, err
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if !sleep(ctx, agentPause) {
			return nil, reworded{readiness.ErrNoAnswer, last.Error()}
		}
	}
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
