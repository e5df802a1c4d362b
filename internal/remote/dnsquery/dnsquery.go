// Package dnsquery asks one DNS server one question. Go's resolver cannot: it
// answers from /etc/hosts without asking, and hides why a server said no.
package dnsquery

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// resendAfter is well within a probe's time-out, so that one lost packet fails nothing.
const resendAfter = 700 * time.Millisecond

// Refusal is a server's reply that leaves the question open.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The clear ways to say no.
var (
	ErrNoName   = errors.New("there is no such name")
	ErrNoRecord = errors.New("the name has no such record")
)

// Dial connects to the server over "udp" or "tcp".
type Dial func(ctx context.Context, network string) (net.Conn, error)

// Ask returns at least one answer, or an error. The record is one of [Records].
func Ask(ctx context.Context, dial Dial, name, record string) ([]string, error) {
	rooted, err := dnsmessage.NewName(strings.TrimSuffix(name, ".") + ".")
	if err != nil {
		return nil, err
	}
	q := dnsmessage.Question{Name: rooted, Type: typeOf(record), Class: dnsmessage.ClassINET}
	query := dnsmessage.Message{Header: dnsmessage.Header{ID: uint16(rand.Uint32()), RecursionDesired: true}, Questions: []dnsmessage.Question{q}}
	reply, err := exchange(ctx, dial, "udp", &query)
	if err == nil && reply.Truncated {
		reply, err = exchange(ctx, dial, "tcp", &query)
	}
	if err != nil {
		return nil, err
	}
	switch reply.RCode {
	case dnsmessage.RCodeSuccess:
	case dnsmessage.RCodeNameError:
		return nil, ErrNoName
	case dnsmessage.RCodeServerFailure:
		return nil, Refusal("the server failed to resolve it (SERVFAIL)")
	case dnsmessage.RCodeRefused:
		return nil, Refusal("the server refused the query (REFUSED)")
	default:
		return nil, Refusal(fmt.Sprintf("the server answered with error %d", reply.RCode))
	}
	if answers := answersTo(q, reply.Answers); answers != nil {
		return answers, nil
	}
	if reply.Truncated || !reply.RecursionAvailable && (!reply.Authoritative || len(reply.Answers) > 0) {
		return nil, Refusal("the server does not hold the answer, and does not look it up")
	}
	return nil, ErrNoRecord
}

func exchange(ctx context.Context, dial Dial, network string, query *dnsmessage.Message) (*dnsmessage.Message, error) {
	packet, err := query.Pack()
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, network)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if network == "tcp" {
		return overTCP(conn, packet, query)
	}
	buffer := make([]byte, 4096)
	for {
		if _, err := conn.Write(packet); err != nil {
			return nil, err
		}
		_ = conn.SetReadDeadline(time.Now().Add(resendAfter))
		for err = nil; err == nil; {
			var n int
			if n, err = conn.Read(buffer); err == nil && isReplyTo(query, buffer[:n]) {
				return unpack(buffer[:n])
			}
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || ctx.Err() != nil {
			return nil, err
		}
	}
}

const errGarbled = Refusal("the answer could not be understood")

func overTCP(conn net.Conn, packet []byte, query *dnsmessage.Message) (*dnsmessage.Message, error) {
	length := binary.BigEndian.AppendUint16(nil, uint16(len(packet)))
	if _, err := conn.Write(slices.Concat(length, packet)); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(conn, length); err != nil {
		return nil, err
	}
	reply := make([]byte, binary.BigEndian.Uint16(length))
	if _, err := io.ReadFull(conn, reply); err != nil {
		return nil, err
	}
	if !isReplyTo(query, reply) {
		return nil, errGarbled
	}
	return unpack(reply)
}

func isReplyTo(query *dnsmessage.Message, packet []byte) bool {
	var p dnsmessage.Parser
	header, err := p.Start(packet)
	if err != nil || !header.Response || header.ID != query.ID {
		return false
	}
	got, err := p.Question()
	if err != nil {
		// A server may turn a query down without repeating it.
		return header.RCode != dnsmessage.RCodeSuccess && header.RCode != dnsmessage.RCodeNameError
	}
	return got.Type == query.Questions[0].Type && plain(got.Name) == plain(query.Questions[0].Name)
}

// unpack reads the header, and the answers unless they were cut.
func unpack(packet []byte) (reply *dnsmessage.Message, err error) {
	var p dnsmessage.Parser
	reply = new(dnsmessage.Message)
	if reply.Header, err = p.Start(packet); err == nil && !reply.Truncated {
		if err = p.SkipAllQuestions(); err == nil {
			reply.Answers, err = readAnswers(&p, packet)
		}
	}
	if err != nil {
		return nil, errGarbled
	}
	return reply, nil
}

// Servers returns the HOST:PORT of each server that the C library would ask.
func Servers() ([]string, error) {
	conf, err := os.ReadFile("/etc/resolv.conf")
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var servers []string
	for line := range strings.Lines(string(conf)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "nameserver" && len(servers) < 3 {
			servers = append(servers, net.JoinHostPort(words[1], "53"))
		}
	}
	if servers == nil {
		servers = []string{"127.0.0.1:53"}
	}
	return servers, nil
}
