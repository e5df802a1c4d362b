package quorum

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/readyd/readyd/internal/netclient"
)

// redisError is the status of a reply whose body is an error line.
const redisError = 1

var errNotRedis = errors.New("not the Redis protocol")

// redisSession takes commands whose words hold no spaces. A list comes back as
// JSON, and anything else as it is.
type redisSession struct {
	netclient.Access
	conn   net.Conn
	reader *bufio.Reader
}

func (s server) openRedis(ctx context.Context) (session, error) {
	a, err := s.Unlock()
	if err != nil {
		return nil, err
	}
	conn, err := a.Dial(ctx)
	if err != nil {
		return nil, explain(s.Server, err)
	}
	r := &redisSession{Access: a, conn: conn, reader: bufio.NewReader(conn)}
	if err := r.logIn(); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *redisSession) logIn() error {
	if r.Password == "" {
		return nil
	}
	words := []string{"AUTH", r.Password}
	if r.User != "" {
		words = []string{"AUTH", r.User, r.Password}
	}
	answer, err := r.send(words)
	if err == nil && answer.status == redisError {
		return r.RefusedLogin()
	}
	return err
}

func (r *redisSession) close() { r.conn.Close() }

func (r *redisSession) ask(_ context.Context, command string) (reply, error) {
	answer, err := r.send(strings.Fields(command))
	if answer.status == redisError && strings.HasPrefix(answer.body, "NOAUTH") {
		err = r.RefusedLogin()
	}
	return answer, err
}

func (r *redisSession) send(words []string) (reply, error) {
	request := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
	}
	if _, err := r.conn.Write(request); err != nil {
		return reply{}, explain(r.Server, err)
	}
	answer, err := readRedis(r.reader)
	if err != nil {
		return reply{}, explain(r.Server, err)
	}
	return answer, nil
}

func readRedis(r *bufio.Reader) (reply, error) {
	var answer reply
	if first, err := r.Peek(1); err == nil && first[0] == '-' {
		answer.status = redisError
	}
	value, err := readRedisValue(r, 3)
	if text, ok := value.(string); ok || err != nil {
		answer.body = text
		return answer, err
	}
	list, err := json.Marshal(value)
	return reply{body: string(list)}, err
}

// readRedisValue returns a string, or a list nested no deeper than depth.
func readRedisValue(r *bufio.Reader, depth int) (any, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return nil, err
	}
	kind, rest := line[0], strings.TrimRight(line[1:], "\r\n")
	length, sized := number(rest)
	switch {
	case kind == '+', kind == '-', kind == ':':
		return rest, nil
	case kind == '$' && rest == "-1":
		return "", nil
	case kind == '$' && sized && length <= maxReply:
		data := make([]byte, length+len("\r\n"))
		_, err := io.ReadFull(r, data)
		return string(data[:length]), err
	case kind == '*' && sized && depth > 0:
		list := []any{}
		for range length {
			item, err := readRedisValue(r, depth-1)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	}
	return nil, errNotRedis
}
