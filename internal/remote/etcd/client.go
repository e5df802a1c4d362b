// Package etcd speaks to etcd's JSON gateway, as of 3.4. It knows nothing of
// statements, and its errors quote no reply.
package etcd

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/remote/netclient"
)

const (
	// DefaultPrefix is where reports go unless told otherwise.
	DefaultPrefix = "/readyd"
	// requestTimeout is what one member may take over one request.
	requestTimeout = 10 * time.Second
	maxReply       = 64 << 20
)

// Folder is the start of the keys of a role's reports. The node's id follows it.
func Folder(prefix, role string) string { return rootFolder(prefix) + role + "/" }

func rootFolder(prefix string) string { return strings.TrimRight(prefix, "/") + "/" }

// ParseEndpoints reads the members' addresses, which may also be joined with
// commas. Each is a URL, or HOST[:PORT] with the scheme that secure implies.
func ParseEndpoints(lists []string, secure bool) (endpoints []*url.URL, err error) {
	for _, list := range lists {
		for s := range strings.SplitSeq(list, ",") {
			u, err := parseEndpoint(s, secure)
			if err != nil {
				return nil, err
			}
			endpoints = append(endpoints, u)
		}
	}
	return endpoints, nil
}

func parseEndpoint(s string, secure bool) (*url.URL, error) {
	s = strings.TrimSpace(s)
	bare := !strings.Contains(s, "://")
	switch {
	case bare && secure:
		s = "https://" + s
	case bare:
		s = "http://" + s
	}
	u, err := url.Parse(s)
	if err == nil && bare && u.Port() == "" {
		u.Host += ":2379"
	}
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "":
		return nil, errors.New(`an endpoint is not valid; write each as in "https://etcd1.example.com:2379"`)
	case u.User != nil:
		return nil, errors.New("an endpoint holds a login; give the user and password apart from it")
	case secure && u.Scheme == "http":
		return nil, fmt.Errorf("TLS is set up, but the endpoint %s is http; write https", u.Host)
	}
	return u, nil
}

// Options says how to reach a cluster.
type Options struct {
	Endpoints []*url.URL
	TLS       func(host string) (*tls.Config, error)
	User      string // "" for no login
	Password  func() (string, error)
}

// Client stays with one member until that fails. It is safe for concurrent use.
type Client struct {
	options Options
	http    netclient.Client

	mu     sync.Mutex
	member int
	token  *string // nil until logged in; "" if the cluster wants no login
}

// New returns a client that starts at a random member, to spread a fleet over all.
func New(o Options) *Client {
	return &Client{options: o, http: netclient.Client{TLS: o.TLS}, member: rand.N(max(len(o.Endpoints), 1))}
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.Close() }

// call posts a request to each member in turn, until one gives the cluster's answer.
func (c *Client) call(ctx context.Context, path string, request any, reply headed) error {
	n := len(c.options.Endpoints)
	var failures []string
	for left := n; left > 0; left-- {
		member, u := c.current()
		limit := requestTimeout
		if deadline, ok := ctx.Deadline(); ok {
			limit = min(limit, time.Until(deadline)/time.Duration(left))
		}
		attempt, cancel := context.WithTimeout(ctx, limit)
		err := c.callMember(attempt, u, path, request, reply)
		cancel()
		if e, ok := errors.AsType[*Error](err); err == nil || ok && e.final() {
			return err
		}
		c.leave(member)
		failures = append(failures, err.Error())
		if ctx.Err() != nil {
			break
		}
	}
	return errors.New(strings.Join(sortedOnce(failures), "; "))
}

func (c *Client) current() (int, *url.URL) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.member, c.options.Endpoints[c.member]
}

func (c *Client) leave(member int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.member = (member + 1) % len(c.options.Endpoints)
}

func (c *Client) callMember(ctx context.Context, u *url.URL, path string, request any, reply headed) error {
	for {
		token, fresh, err := c.login(ctx, u)
		if err != nil {
			return err
		}
		err = c.post(ctx, u, path, token, request, reply)
		// A token expires, dies with a restart, and is outdated by any change of
		// roles. Versions differ in the code that they then give.
		e, refused := errors.AsType[*Error](err)
		if !refused || fresh || e.Code == codeUnavailable || e.Code == CodeNotFound {
			return err
		}
		c.mu.Lock()
		c.token = nil
		c.mu.Unlock()
	}
}

// login returns a token, and whether asking again could not give a better one.
func (c *Client) login(ctx context.Context, u *url.URL) (token string, fresh bool, err error) {
	c.mu.Lock()
	known := c.token
	c.mu.Unlock()
	switch {
	case c.options.User == "":
		return "", true, nil
	case known != nil:
		return *known, false, nil
	}
	password, err := c.options.Password()
	if err != nil {
		return "", true, err
	}
	var reply struct {
		envelope
		Token string `json:"token"`
	}
	err = c.post(ctx, u, "auth/authenticate", "", map[string]string{"name": c.options.User, "password": password}, &reply)
	if e, ok := errors.AsType[*Error](err); ok && e.Code == codeInvalid {
		e.Code = codeBadLogin
	} else if ok && e.Code == codeNotEnabled {
		err = nil
	}
	if err == nil {
		c.mu.Lock()
		c.token = &reply.Token
		c.mu.Unlock()
	}
	return reply.Token, true, err
}

func (c *Client) post(ctx context.Context, u *url.URL, path, token string, request any, reply headed) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	answer, err := c.http.Do(ctx, http.MethodPost, u.JoinPath("v3", path), headers(token), body, maxReply)
	if err != nil {
		return err
	}
	return decode(u.Host, answer.Status, answer.Body, reply)
}

func headers(token string) http.Header {
	// Without this, a member that is cut off hangs, and goes on serving its watches.
	h := http.Header{"Grpc-Metadata-Hasleader": {"true"}}
	if token != "" {
		h.Set("Authorization", token)
	}
	return h
}
