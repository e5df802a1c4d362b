package control

import (
	"context"
	"encoding/json"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/readiness"
)

// Answer is the agent's answer to a command on a role.
type Answer struct {
	protocol.Change
	// After is the statement, decoded.
	After readiness.Statement `json:"-"`
}

// Command runs prepare, begin, mark, hold or release on a role.
func (c *Client) Command(ctx context.Context, role, command string, request any) (Answer, error) {
	var answer Answer
	err := c.Post(ctx, "/v1/roles/"+role+"/"+command, request, &answer.Change)
	if err == nil {
		err = json.Unmarshal(answer.Statement, &answer.After)
	}
	return answer, err
}

// Statement returns a role's statement, with its probes' output.
func (c *Client) Statement(ctx context.Context, role string) (*readiness.Statement, error) {
	s := new(readiness.Statement)
	if err := c.Get(ctx, "/v1/roles/"+role, s); err != nil {
		return nil, err
	}
	return s, nil
}

// Statements returns those of the roles, in their order, or of all if none is named.
func (c *Client) Statements(ctx context.Context, roles ...string) (statements []*readiness.Statement, err error) {
	if len(roles) == 0 {
		err := c.Get(ctx, "/v1/roles", &statements)
		return statements, err
	}
	for _, role := range roles {
		s, err := c.Statement(ctx, role)
		if err != nil {
			return nil, err
		}
		statements = append(statements, s)
	}
	return statements, nil
}

// RoleTimings returns what a deploy must know of a role.
func (c *Client) RoleTimings(ctx context.Context, role string) (timings protocol.RoleTimings, err error) {
	err = c.Get(ctx, "/v1/roles/"+role+"/timings", &timings)
	return timings, err
}
