// Package redisclient speaks enough of the Redis protocol to log in and ask.
package redisclient

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// errLogin is the error for a login that was refused, or is wanted and missing.
var errLogin = errors.New("the login was refused")

// refusal says why a server turns a connection away, in words that may be published.
type refusal string

func (r refusal) Error() string { return string(r) }

var errNotRedis = errors.New("not the Redis protocol")

// Conn is a connection that has logged in.
type Conn struct {
	conn   net.Conn
	reader *bufio.Reader
}

// Reply is the answer to one command.
type Reply struct {
	// Body is JSON for a list, and anything else as it is.
	Body string
	// Failed means that Body is an error line.
	Failed bool
}

// Explain returns err in words that may be published, or nil if it is one of the network.
func Explain(s netclient.Server, err error) error {
	if errors.Is(err, errLogin) {
		return s.RefusedLogin()
	}
	if r, ok := errors.AsType[refusal](err); ok {
		return fmt.Errorf("%s: %w", s.Address, r)
	}
	return nil
}

// Dial opens a connection, which ends with ctx at the latest.
func Dial(ctx context.Context, a netclient.Access) (*Conn, error) {
	conn, err := a.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{conn, bufio.NewReader(conn)}
	if a.Password == "" {
		return c, nil
	}
	words := []string{"AUTH", a.Password}
	if a.User != "" {
		words = []string{"AUTH", a.User, a.Password}
	}
	answer, err := c.Ask(words...)
	if err == nil && answer.Failed {
		err = errLogin
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connection.
func (c *Conn) Close() { c.conn.Close() }

// Ask sends one command.
func (c *Conn) Ask(words ...string) (Reply, error) {
	request := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
	}
	if _, err := c.conn.Write(request); err != nil {
		return Reply{}, err
	}
	answer, err := Read(c.reader)
	switch {
	case !answer.Failed:
	case strings.HasPrefix(answer.Body, "NOAUTH"):
		err = errLogin
	case strings.HasPrefix(answer.Body, "ERR max number of clients"):
		err = refusal("the server has too many connections")
	case strings.HasPrefix(answer.Body, "DENIED"):
		err = refusal("the server is in protected mode, and takes only local clients")
	}
	return answer, err
}

// Read reads one reply.
func Read(r *bufio.Reader) (Reply, error) {
	first, err := r.Peek(1)
	answer := Reply{Failed: err == nil && first[0] == '-'}
	value, err := readValue(r, 3)
	if text, ok := value.(string); ok || err != nil {
		answer.Body = text
		return answer, err
	}
	list, err := json.Marshal(value)
	return Reply{Body: string(list)}, err
}

// readValue returns a string, or a list nested no deeper than depth.
func readValue(r *bufio.Reader, depth int) (any, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return nil, err
	}
	kind, rest := line[0], strings.TrimRight(line[1:], "\r\n")
	length, err := strconv.ParseUint(rest, 10, 31)
	switch {
	case kind == '+', kind == '-', kind == ':':
		return rest, nil
	case kind == '$' && rest == "-1":
		return "", nil
	case kind == '$' && err == nil && length <= netclient.MaxReply:
		data := make([]byte, int(length)+len("\r\n"))
		_, err := io.ReadFull(r, data)
		return string(data[:length]), err
	case kind == '*' && err == nil && depth > 0:
		list := []any{}
		for range length {
			item, err := readValue(r, depth-1)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	}
	return nil, errNotRedis
}
