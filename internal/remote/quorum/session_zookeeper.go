package quorum

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// zooSession takes four-letter words, and "get PATH", whose status is
// ZooKeeper's error code. Each request has a connection of its own.
type zooSession struct{ netclient.Access }

var errNotZooKeeper = errors.New("not the ZooKeeper protocol")

func (s server) openZooKeeper(context.Context) (session, error) {
	a, err := s.Unlock()
	return zooSession{a}, err
}

func (zooSession) close() {}

func (z zooSession) ask(ctx context.Context, request string) (reply, error) {
	conn, err := z.Dial(ctx)
	if err != nil {
		return reply{}, explain(z.Server, err)
	}
	defer conn.Close()
	if path, ok := strings.CutPrefix(request, "get "); ok {
		r, err := z.get(conn, path)
		if errors.Is(err, context.DeadlineExceeded) {
			return reply{}, fmt.Errorf("%s: timed out waiting for the ensemble to grant a session", z.Address)
		} else if err != nil {
			return reply{}, explain(z.Server, err)
		}
		return r, nil
	}
	if _, err := io.WriteString(conn, request); err != nil {
		return reply{}, explain(z.Server, err)
	}
	data, err := io.ReadAll(conn)
	if err != nil {
		return reply{}, explain(z.Server, err)
	}
	return reply{body: string(data)}, nil
}

// get opens a client session, reads one node and closes the session.
func (z zooSession) get(conn io.ReadWriter, path string) (reply, error) {
	const (
		opGetData, opAuth, opClose int32 = 4, 100, -11
		authID                     int32 = -4
		timeoutMillis              int32 = 10_000
	)
	// Version, last transaction seen, time-out, session id and session password.
	if _, err := zooCall(conn, int32(0), int64(0), timeoutMillis, int64(0), string(make([]byte, 16))); err != nil {
		return reply{}, err
	}
	if z.User != "" {
		if r, err := zooRequest(conn, authID, opAuth, int32(0), "digest", z.User+":"+z.Password); err != nil || r.status != 0 {
			return r, err
		}
	}
	r, err := zooRequest(conn, int32(1), opGetData, path, false)
	if err == nil {
		_, _ = zooCall(conn, int32(2), opClose) // otherwise the session expires
	}
	return r, err
}

// zooRequest reads an answer's header, and the data after it if there is any.
func zooRequest(conn io.ReadWriter, parts ...any) (reply, error) {
	const codeAt, lengthAt, dataAt = 12, 16, 20
	answer, err := zooCall(conn, parts...)
	if err != nil {
		return reply{}, err
	}
	if len(answer) < lengthAt {
		return reply{}, errNotZooKeeper
	}
	r := reply{status: int(int32(binary.BigEndian.Uint32(answer[codeAt:])))}
	if len(answer) >= dataAt {
		length := int(int32(binary.BigEndian.Uint32(answer[lengthAt:])))
		if length > len(answer)-dataAt {
			return reply{}, errNotZooKeeper
		}
		r.body = string(answer[dataAt:][:max(length, 0)])
	}
	return r, nil
}

// zooCall sends one frame and returns the next.
func zooCall(conn io.ReadWriter, parts ...any) ([]byte, error) {
	frame := make([]byte, 4)
	for _, part := range parts {
		if s, ok := part.(string); ok {
			frame = append(binary.BigEndian.AppendUint32(frame, uint32(len(s))), s...)
		} else {
			frame, _ = binary.Append(frame, binary.BigEndian, part)
		}
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	if _, err := conn.Write(frame); err != nil {
		return nil, err
	}
	var length uint32
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > maxReply {
		return nil, errNotZooKeeper
	}
	answer := make([]byte, length)
	_, err := io.ReadFull(conn, answer)
	return answer, err
}
