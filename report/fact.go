package report

import (
	"time"

	"github.com/readyd/readyd/readiness"
)

const (
	factName = "readyd"
	// maxFactValue is the length past which Puppet warns about a value.
	maxFactValue = 4096
)

// fact is the value of the fact "readyd". Foreman drops a fact with over 100
// direct members, so the roles sit one level down. It also drops keys that look
// like network interfaces (docker*, lo, tap*), so theirs begin with "role_".
type fact struct {
	Version int                 `json:"version"`
	NodeID  string              `json:"node_id,omitempty"`
	BootID  string              `json:"boot_id,omitempty"`
	Roles   map[string]roleFact `json:"roles"`
}

type roleFact struct {
	State      readiness.State  `json:"state"`
	Reason     readiness.Reason `json:"reason"`
	Cause      string           `json:"cause"`
	Deployment string           `json:"deployment"`
	Serving    bool             `json:"serving"`
	LastGood   string           `json:"last_good,omitempty"`
	Leaving    bool             `json:"leaving"`
	Sequence   uint64           `json:"sequence"`
	Since      time.Time        `json:"since"`
	ExpiresAt  time.Time        `json:"expires_at"`
	JWS        string           `json:"jws,omitempty"`
	// JWSParts takes the place of a JWS that is too long for one value.
	JWSParts []string `json:"jws_parts,omitempty"`
}

func newFact(messages []Message) fact {
	f := fact{Version: 1, Roles: make(map[string]roleFact, len(messages))}
	for _, m := range messages {
		s := m.Statement
		f.NodeID, f.BootID = s.Node.ID, s.Node.BootID
		role := roleFact{
			State: s.State, Reason: s.Reason, Cause: s.Cause, Deployment: s.Deployment,
			Serving: s.Serving, LastGood: s.LastGood, Leaving: s.Leaving, Sequence: s.Sequence, Since: s.Since, ExpiresAt: s.ExpiresAt,
		}
		if len(s.JWS) <= maxFactValue {
			role.JWS = s.JWS
		} else {
			for i := 0; i < len(s.JWS); i += maxFactValue {
				role.JWSParts = append(role.JWSParts, s.JWS[i:min(i+maxFactValue, len(s.JWS))])
			}
		}
		f.Roles["role_"+s.Role] = role
	}
	return f
}
