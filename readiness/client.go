package readiness

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Client asks agents for their verdicts. Every request carries a new nonce, so
// no answer can be replayed and the nodes' clocks do not matter. It is safe for
// concurrent use.
//
// A node is an address that [ParseNode] accepts, or "unix:PATH" for the control
// socket of the local agent.
type Client struct {
	// Verifier says which nodes to trust. A control socket needs none.
	Verifier *Verifier
	// IgnoreNames lets any trusted node answer for another. Without it, an answer
	// must pass [Statement.CheckName] for the node that was asked.
	IgnoreNames bool
	// TLS is used for https URLs. If set, it also turns TLS on for every address
	// that is not a URL.
	TLS *tls.Config
	// Token is the agents' bearer token, if they have one. It leaves this machine
	// without TLS only for a node that is written as an http:// URL.
	Token string
	// Dial opens connections, say through a tunnel. Nil dials directly.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Answer is what one node said about one role.
type Answer struct {
	// Node is the address that was asked.
	Node string
	Role string
	// Statement is nil unless it is trusted and answers this very request.
	Statement *Statement
	// Evidence is a time on the reader's monotonic clock after which all the
	// runs of the latest all-passing round began. It is zero if there was none.
	Evidence time.Time
	// Err says why the answer does not count as ready, and is nil if it does.
	Err error

	sent time.Time
}

var errUnheard = refuse(ErrNoAnswer, "no answer yet")

// Heard is false while the first request to the node is still open.
func (a Answer) Heard() bool { return !errors.Is(a.Err, errUnheard) }

// CheckNode returns an error if the client cannot ask at an address, or must not.
func (c *Client) CheckNode(node string) error {
	_, err := c.target(node)
	return err
}

// Ask asks one node about one role, and gives it five seconds to answer.
func (c *Client) Ask(ctx context.Context, node, role string) Answer {
	if err := checkRole(role); err != nil {
		return Answer{Node: node, Role: role, Err: refuse(ErrNoRole, "%v", err)}
	}
	return c.ask(ctx, node, role, 0, 0)
}

// ask has the node hold its answer for up to wait, while its sequence is after.
func (c *Client) ask(ctx context.Context, node, role string, after uint64, wait time.Duration) Answer {
	nonce := rand.Text()
	query := url.Values{"nonce": {nonce}}
	if wait > 0 {
		query.Set("after", strconv.FormatUint(after, 10))
		query.Set("wait", strconv.FormatInt(wait.Milliseconds(), 10)+"ms")
	}
	a := Answer{Node: node, Role: role, sent: time.Now()}
	status, body, err := c.exchange(ctx, http.MethodGet, node, "/v1/roles/"+role, query, wait)
	a.Err = err
	if err != nil {
		return a
	}
	judged := status == http.StatusOK || status == http.StatusServiceUnavailable
	if judged {
		c.accept(&a, body, nonce)
		if a.Statement != nil {
			return a
		}
	}
	var shape struct{ Error, State, JWS json.RawMessage }
	_ = json.Unmarshal(body, &shape) // what is not JSON has none of the three
	switch {
	case status == http.StatusNotFound && shape.Error != nil:
		words := "it has no role " + role
		if _, local := controlSocket(node); local {
			_ = json.Unmarshal(shape.Error, &words) // the local agent may be quoted, and it suggests a name
		}
		a.Err = refuse(ErrNoRole, "%s", words)
	case !judged || shape.State == nil && shape.JWS == nil:
		// What does not even claim to be a statement is some other server's page, not a forgery.
		a.Err = unexpected(status)
	}
	return a
}

// askForAllRoles asks one node about all its roles. An error is one answer with no role.
func (c *Client) askForAllRoles(ctx context.Context, node string) []Answer {
	nonce, blank := rand.Text(), Answer{Node: node, sent: time.Now()}
	status, body, err := c.exchange(ctx, http.MethodGet, node, "/v1/roles", url.Values{"nonce": {nonce}}, 0)
	var documents []json.RawMessage
	switch {
	case err != nil:
		blank.Err = err
	case status != http.StatusOK || json.Unmarshal(body, &documents) != nil:
		blank.Err = unexpected(status)
	case len(documents) == 0:
		blank.Err = refuse(ErrNoRole, "it has no roles")
	}
	if blank.Err != nil {
		return []Answer{blank}
	}
	var answers []Answer
	for _, document := range documents {
		a := blank
		c.accept(&a, document, nonce)
		if errors.Is(a.Err, ErrNotTrusted) {
			return []Answer{a}
		}
		answers = append(answers, a)
	}
	return answers
}

func (c *Client) accept(a *Answer, document []byte, nonce string) {
	verifier := c.Verifier
	_, local := controlSocket(a.Node)
	if local && verifier == nil {
		verifier = InsecureVerifier()
	}
	s, err := verifier.Verify(document)
	if err == nil && !c.IgnoreNames && !local {
		err = s.CheckName(a.Node)
	}
	switch {
	case err != nil:
		a.Err = err
	case s.Nonce != nonce:
		a.Err = distrust("the answer was not made for this request: it is a replay, or comes from a cache")
	case a.Role != "" && s.Role != a.Role:
		a.Err = distrust("the answer is about the role %.63q, not %q", s.Role, a.Role)
	default:
		a.Role, a.Statement, a.Err = s.Role, s, s.verdict("")
		// The age was taken after the request left, so this errs on the old side.
		a.Evidence = s.evidence(a.sent)
	}
}

func unexpected(status int) error {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return refuse(ErrNoAnswer, "no answer: HTTP %d; the token is missing or wrong", status)
	case http.StatusBadRequest:
		return refuse(ErrNoAnswer, "no answer: HTTP 400; does the node expect TLS?")
	case http.StatusTooManyRequests:
		return refuse(ErrNoAnswer, "no answer: HTTP 429; the node has too many open connections")
	}
	return refuse(ErrNoAnswer, "no answer: HTTP %d without a statement; is this readyd's port?", status)
}
