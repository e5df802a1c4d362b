// Package control is the client of the agent's control socket.
package control

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/remote/netclient"
)

// answerTimeout is how long a command waits for an agent that accepts and says nothing.
const answerTimeout = 30 * time.Second

// Client talks to one agent.
type Client struct {
	socket string
	http   netclient.Client
}

// New returns a client of the agent at socket.
func New(socket string) *Client {
	return &Client{socket, netclient.Client{Socket: socket}}
}

// Socket returns the path of the agent's socket.
func (c *Client) Socket() string { return c.socket }

// Get reads the JSON at path into answer.
func (c *Client) Get(ctx context.Context, path string, answer any) error {
	return c.call(ctx, http.MethodGet, path, nil, answer)
}

// GetLong is Get for an answer that may take any time, once it has begun.
func (c *Client) GetLong(ctx context.Context, path string, answer any) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(answerTimeout, func() { cancel(context.DeadlineExceeded) })
	body, err := c.Open(ctx, http.MethodGet, path, nil)
	silence.Stop()
	if err != nil {
		return err
	}
	return c.decode(body, answer)
}

// Post sends request to path as JSON, and reads the JSON reply into answer.
func (c *Client) Post(ctx context.Context, path string, request, answer any) error {
	return c.call(ctx, http.MethodPost, path, request, answer)
}

func (c *Client) call(ctx context.Context, method, path string, request, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	body, err := c.Open(ctx, method, path, request)
	if err != nil {
		return err
	}
	return c.decode(body, answer)
}

func (c *Client) decode(body io.ReadCloser, answer any) error {
	defer body.Close()
	if err := json.NewDecoder(body).Decode(answer); err != nil {
		return fmt.Errorf("the agent at %s gave an unreadable answer: %w", c.socket, err)
	}
	return nil
}

// Open sends a request and returns the reply's body, for as long as ctx lasts.
func (c *Client) Open(ctx context.Context, method, path string, request any) (io.ReadCloser, error) {
	var payload []byte
	if request != nil {
		var err error
		if payload, err = json.Marshal(request); err != nil {
			return nil, err
		}
	}
	u, err := url.Parse("http://readyd" + path)
	if err != nil {
		return nil, err
	}
	resp, err := c.http.Open(ctx, method, u, http.Header{"Connection": {"close"}}, payload)
	if err != nil {
		return nil, c.explain(err)
	}
	if resp.StatusCode < http.StatusBadRequest {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, 2<<20))
	if err != nil {
		return nil, c.explain(err)
	}
	refusal := &protocol.Refusal{Status: resp.StatusCode}
	if json.Unmarshal(data, refusal) != nil {
		refusal.Message = "the agent answered " + resp.Status
	}
	if refusal.Message == "" && resp.StatusCode == http.StatusServiceUnavailable {
		return io.NopCloser(bytes.NewReader(data)), nil // the statement of a role that is not ready
	}
	return nil, refusal
}
