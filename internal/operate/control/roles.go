package control

import (
	"context"
	"errors"
	"strings"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/readiness"
)

// ErrOldAgent is for the time between an upgrade and the agent's restart.
var ErrOldAgent = errors.New("the agent is older than this command; restart it")

// Command runs begin, mark, hold or release on a role.
func (c *Client) Command(ctx context.Context, role, command string, request any) (protocol.Change, error) {
	var change protocol.Change
	err := c.Post(ctx, "/v1/roles/"+role+"/"+command, request, &change)
	return change, err
}

// Statements returns those of the roles, in their order, or of all if none is named.
func (c *Client) Statements(ctx context.Context, roles ...string) (statements []*readiness.Statement, err error) {
	if len(roles) == 0 {
		err := c.Get(ctx, "/v1/roles", &statements)
		return statements, err
	}
	for _, role := range roles {
		s := new(readiness.Statement)
		if err := c.Get(ctx, "/v1/roles/"+role, s); err != nil {
			return nil, err
		}
		statements = append(statements, s)
	}
	return statements, nil
}

// RoleTimings returns a role's outline, or [ErrOldAgent].
func (c *Client) RoleTimings(ctx context.Context, role string) (o protocol.RoleTimings, err error) {
	err = c.Get(ctx, "/v1/roles/"+role+"/timings", &o)
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok && strings.HasPrefix(refusal.Message, "no such route") {
		return o, ErrOldAgent
	}
	return o, err
}
