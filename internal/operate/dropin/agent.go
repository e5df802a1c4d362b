package dropin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/readiness"
)

const (
	retryPause  = 50 * time.Millisecond
	undoTimeout = 5 * time.Second
)

// enforce has the agent reload, and makes sure that it then has these roles as the
// folder declares them. One that reads another folder would judge by other probes.
func (c Change) enforce(ctx context.Context, roles []string, result *Result) (Outcome, error) {
	// The staged copy's hashes will not do, since they cover the paths of its folder.
	cfg, err := c.Validate(c.Folder)
	if err != nil {
		return Invalid, err
	}
	touched, statements, err := c.reload(ctx)
	if _, absent := errors.AsType[control.NoAgent](err); absent {
		result.Agent = "absent" // it reads the file when it starts
		return Done, nil
	}
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok && !refusal.Passing() {
		if refusal.Status == http.StatusBadRequest {
			return Rejected, err
		}
		return Failed, err
	}
	if err != nil {
		return NoAnswer, err
	}
	declared, loaded := map[string]string{}, map[string]string{}
	for _, role := range cfg.Roles {
		declared[role.Name] = role.Hash
	}
	for _, s := range statements {
		loaded[s.Role] = s.ConfigHash
	}
	for _, role := range roles {
		if declared[role] != loaded[role] {
			return OtherFolder, fmt.Errorf("the agent did not load the role %s from %s; give --config the folder that the agent reads", role, c.Folder)
		}
	}
	result.Agent, result.Roles = "reloaded", touched
	result.Changed = result.Changed || len(slices.Concat(touched.Added, touched.Changed, touched.Removed)) > 0
	return Done, nil
}

// reload rides out an agent that is starting or stopping.
func (c Change) reload(ctx context.Context) (touched Differences, statements []*readiness.Statement, err error) {
	agent := control.New(c.Socket)
	for {
		err = agent.Post(ctx, "/v1/reload", nil, &touched)
		if err == nil {
			err = agent.Get(ctx, "/v1/roles?nonce=config", &statements) // the nonce rules out a cached copy
		}
		refusal, refused := errors.AsType[*protocol.Refusal](err)
		switch {
		case err == nil, refused && !refusal.Passing():
			return touched, statements, err
		case agent.Gone(err): // unlike one that hangs, which goes on judging by its old configuration
			err = control.NoAgent{Socket: c.Socket}
			if !c.AwaitAgent {
				return touched, nil, err
			}
		case !refused && !c.AwaitAgent:
			return touched, nil, err
		}
		if !sleep.For(ctx, retryPause) {
			return touched, nil, err
		}
	}
}
