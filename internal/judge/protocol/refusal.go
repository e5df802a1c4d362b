package protocol

import (
	"fmt"
	"net/http"
)

// Refusal is the agent's answer to a request that it will not carry out. Any
// other error from the socket means that there was no answer.
type Refusal struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (r *Refusal) Error() string { return r.Message }

// Passing reports whether the agent is only starting, stopping or busy, so that another try may succeed.
func (r *Refusal) Passing() bool {
	return r.Status == http.StatusServiceUnavailable || r.Status == http.StatusTooManyRequests
}

// Refuse makes a Refusal with an HTTP status.
func Refuse(status int, format string, args ...any) error {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}
