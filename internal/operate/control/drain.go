package control

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/readyd/readyd/internal/daemon/drain"
)

// Drain runs a drain in the agent, shows its progress, and returns its result. Ending ctx aborts it.
func (c *Client) Drain(ctx context.Context, role string, req drain.Request, show func(drain.Status)) (drain.Status, error) {
	const silenceLimit = 30 * drain.Heartbeat
	listening, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(silenceLimit, cancel)
	defer silence.Stop()

	stream, err := c.Open(listening, http.MethodPost, "/v1/roles/"+role+"/drain", req)
	if err != nil && listening.Err() == nil {
		return drain.Status{}, err
	}
	if err == nil {
		defer stream.Close()
		for lines := json.NewDecoder(stream); ; silence.Reset(silenceLimit) {
			var s drain.Status
			if lines.Decode(&s) != nil {
				break
			}
			if s.Final() {
				return s, nil
			}
			show(s)
		}
	}
	advice := fmt.Sprintf("do not stop this node; readyd status %s says whether it is held", role)
	if ctx.Err() != nil {
		return drain.Status{}, fmt.Errorf("the drain was interrupted: %s", advice)
	}
	return drain.Status{}, fmt.Errorf("the agent stopped answering during the drain: %s", advice)
}
