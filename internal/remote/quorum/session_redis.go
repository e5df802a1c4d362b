package quorum

import (
	"context"
	"strings"

	"github.com/readyd/readyd/internal/remote/redisclient"
)

// redisError is the status of a reply whose body is an error line.
const redisError = 1

// redisSession takes commands whose words hold no spaces. A list comes back as
// JSON, and anything else as it is.
type redisSession struct {
	server
	conn *redisclient.Conn
}

func (s server) openRedis(ctx context.Context) (session, error) {
	a, err := s.Unlock()
	if err != nil {
		return nil, err
	}
	conn, err := redisclient.Dial(ctx, a)
	if err != nil {
		return nil, s.explainRedis(err)
	}
	return redisSession{s, conn}, nil
}

func (r redisSession) close() { r.conn.Close() }

func (r redisSession) ask(_ context.Context, command string) (reply, error) {
	answer, err := r.conn.Ask(strings.Fields(command)...)
	switch {
	case err != nil:
		return reply{body: answer.Body}, r.explainRedis(err)
	case answer.Failed:
		return reply{status: redisError, body: answer.Body}, nil
	}
	return reply{body: answer.Body}, nil
}

func (s server) explainRedis(err error) error {
	if refused := redisclient.Explain(s.Server, err); refused != nil {
		return refused
	}
	return explain(s.Server, err)
}
