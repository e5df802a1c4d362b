package heat

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/readiness"
)

// Proof lets whoever reads a stack's outputs trust the node, and check its verdicts.
type Proof struct {
	// Key is the node's public key, as a JWK.
	Key json.RawMessage `json:"key"`
	// Statements holds each role's JWS.
	Statements map[string]string `json:"statements"`
}

// Prove asks the agent for its key, and for the statements of roles, or of all if none is named.
func Prove(ctx context.Context, agent *control.Client, roles []string) (Proof, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	proof := Proof{Statements: map[string]string{}}
	if err := agent.Get(ctx, "/v1/identity", &proof.Key); err != nil {
		return Proof{}, err
	}
	// The control socket would otherwise sign what the probes printed into the JWS.
	var all []*readiness.Statement
	if err := agent.Get(ctx, "/v1/roles?output=false", &all); err != nil {
		return Proof{}, err
	}
	for _, s := range all {
		if len(roles) == 0 || slices.Contains(roles, s.Role) {
			proof.Statements[s.Role] = s.JWS
		}
	}
	return proof, nil
}
