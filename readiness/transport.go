package readiness

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"
)

// answerTimeout is how long a node has to answer, on top of any wait that was asked for.
const answerTimeout = 5 * time.Second

// exchange sends one request on a connection of its own. It does without
// http.Transport so that a call holds exactly one descriptor, and none once it
// returns, and so that neither a proxy nor a redirect comes into play.
func (c *Client) exchange(ctx context.Context, method, node, route string, query url.Values, wait time.Duration) (status int, body []byte, err error) {
	target, err := c.target(node)
	if err != nil {
		return 0, nil, refuse(ErrNoAnswer, "%v", err)
	}
	network, address := "tcp", target.Host
	socket, local := controlSocket(node)
	if local {
		network, address = "unix", socket
	}
	secure := target.Scheme == "https"
	target.Scheme, target.Path, target.RawQuery = "http", target.Path+route, query.Encode()
	request := &http.Request{Method: method, URL: target, Close: true, Header: http.Header{"User-Agent": {"readyd"}}}
	if c.Token != "" && !local {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}

	ctx, cancel := context.WithTimeout(ctx, wait+answerTimeout)
	defer cancel()
	dial := c.Dial
	if dial == nil {
		dial = (&net.Dialer{}).DialContext
	}
	conn, err := dial(ctx, network, address)
	if err != nil {
		return 0, nil, explainDial(ctx, err, address, local)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	stream := io.ReadWriter(conn)
	if secure {
		stream = tls.Client(conn, c.tlsFor(target.Hostname()))
	}
	if status, body, err = roundTrip(stream, request); err != nil {
		return 0, nil, explain(ctx, err)
	}
	if len(body) > maxStatement {
		return 0, nil, refuse(ErrNoAnswer, "the answer is over the limit of 1 MiB")
	}
	return status, body, nil
}

// target returns a node's base URL, with the scheme that is to be used.
func (c *Client) target(node string) (*url.URL, error) {
	if _, local := controlSocket(node); local {
		return &url.URL{Scheme: "http", Host: "readyd"}, nil
	}
	u, err := ParseNode(node)
	switch {
	case err != nil:
		return nil, err
	case u.Scheme != "":
	case c.TLS != nil:
		u.Scheme = "https"
	case c.Token != "" && !isLoopback(u.Hostname()):
		return nil, fmt.Errorf("the token would cross the network in clear to %s; use TLS, or write the node as http://%s to allow that", u.Hostname(), u.Host)
	default:
		u.Scheme = "http"
	}
	return u, nil
}

func (c *Client) tlsFor(host string) *tls.Config {
	config := &tls.Config{}
	if c.TLS != nil {
		config = c.TLS.Clone()
	}
	if config.ServerName == "" {
		config.ServerName = host
	}
	return config
}

func roundTrip(stream io.ReadWriter, request *http.Request) (int, []byte, error) {
	// Request.Write hides the type of a handshake's error.
	if secure, ok := stream.(*tls.Conn); ok {
		if err := secure.Handshake(); err != nil {
			return 0, nil, err
		}
	}
	if err := request.Write(stream); err != nil {
		return 0, nil, fmt.Errorf("%w: %w", io.ErrUnexpectedEOF, err)
	}
	// The outer limit bounds the headers.
	reader := bufio.NewReaderSize(io.LimitReader(stream, 2*maxStatement), 1024)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // Close would drain it, and the connection is about to go
	if err != nil {
		return 0, nil, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxStatement+1))
	return response.StatusCode, body, err
}

func explainDial(ctx context.Context, err error, address string, local bool) error {
	switch {
	case local && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)):
		return refuse(ErrNoAnswer, "no answer: no agent is running at %s", address)
	case local && errors.Is(err, fs.ErrPermission):
		return refuse(ErrNoAnswer, "no permission to open %s; run as the agent's user, or join the socket's group", address)
	}
	return explain(ctx, err)
}

// explain never quotes the reply, which nobody has vouched for.
func explain(ctx context.Context, err error) error {
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return distrust("its TLS certificate: %s", strings.TrimPrefix(e.Err.Error(), "x509: "))
	}
	if e, ok := errors.AsType[interface {
		error
		Publishable() // marks an error of Client.TLS's own checks that quotes nothing of the node's
	}](err); ok {
		return distrust("%v", e)
	}
	words := "the reply is not HTTP"
	dns, _ := errors.AsType[*net.DNSError](err)
	op, _ := errors.AsType[*net.OpError](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		words = "interrupted"
	case ctx.Err() != nil, errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		words = "timed out"
	case dns != nil && dns.IsNotFound:
		words = "the host name is not known"
	case dns != nil:
		words = "the host name could not be looked up"
	case notTLS:
		words = "the node does not speak TLS"
	case op != nil && op.Op == "remote error":
		words = "the node refused the TLS handshake: " + strings.TrimPrefix(op.Err.Error(), "tls: ")
	case errno != 0:
		words = errno.Error()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		words = "the connection was closed"
	case strings.HasPrefix(err.Error(), "tls: "):
		words = "the TLS handshake failed"
	}
	return refuse(ErrNoAnswer, "no answer: %s", words)
}

// connectionBudget shares the process's open files between quick requests,
// which may need two each while a name is resolved, and long polls.
func connectionBudget() (quick, long int) {
	const reserve, mostQuick, mostLong = 64, 256, 2048
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // on failure the usual limit stands
	files := int(min(limit.Cur, 1<<20)) - reserve
	quick = min(max(files/4, 2), mostQuick)
	return quick, min(max(files-2*quick, 0), mostLong)
}
