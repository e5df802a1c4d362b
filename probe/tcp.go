package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
)

// tcpProbe passes when it can connect, and the reply is as expected.
type tcpProbe struct {
	to      *target
	host    string // that the certificate must name
	tls     *config.TLS
	send    config.Secret
	expect  *pattern
	buffers *replyPool
}

func newTCP(t *Keys) Checker {
	t.Require("address")
	t.Expands("send")
	p := &tcpProbe{tls: t.TLS("tls"), send: t.Secret("send"), expect: readPattern(t, "expect"), buffers: &t.host.buffers}
	address := strings.TrimSpace(t.String("address", ""))
	t.probe.Address = address
	if path, ok := strings.CutPrefix(address, "unix:"); ok && strings.IndexAny(path, "/@") == 0 {
		p.to, p.host = unixTarget(path), "localhost"
		return p
	}
	name, port, _ := net.SplitHostPort(address)
	if n, err := strconv.ParseUint(port, 10, 16); t.Has("address") && (err != nil || n == 0 || name == "" || strings.ContainsAny(name, "/@ ")) {
		t.Errorf("address", `address must be HOST:PORT or unix:/PATH, as in "127.0.0.1:6379" or "[::1]:6379"`)
	}
	p.to, p.host = tcpTarget(address), name
	return p
}

func (p *tcpProbe) Check(ctx context.Context, in Input) Result {
	if r := p.expect.bind(in.Deployment); r.Outcome != readiness.Pass {
		return r
	}
	send, r := expandSecret(p.send, in.Deployment)
	if r.Outcome != readiness.Pass {
		return r
	}
	var secure *tls.Config
	if p.tls != nil {
		var err error
		if secure, err = p.tls.Client(p.host); err != nil {
			return Unknown("%v", err)
		}
	}
	conn, err := p.to.dial(ctx, secure)
	if err != nil {
		return p.to.failure(ctx, err)
	}
	defer conn.Close()
	if send != "" {
		if _, err := io.WriteString(conn, send); err != nil {
			return p.to.failure(ctx, err)
		}
	}
	if p.expect == nil {
		return Pass()
	}
	return p.awaitMatch(ctx, conn)
}

// awaitMatch reads until the reply matches, as most servers never say that it is over.
func (p *tcpProbe) awaitMatch(ctx context.Context, conn io.Reader) (r Result) {
	reply := p.buffers.get()
	defer p.buffers.put(reply)
	var err error
	for err == nil {
		if err = reply.readMore(conn); len(reply.data) > 0 && p.expect.matches(reply.data) {
			return Pass()
		}
	}
	switch {
	case len(reply.data) == 0 && ctx.Err() != nil:
		return Fail("%s: connected, but timed out waiting for a reply", p.to.label)
	case len(reply.data) == 0:
		return p.to.failure(ctx, err)
	case errors.Is(err, errReplyTooLong):
		r = Fail("%s: the reply does not match %s within the limit of 1 MiB", p.to.label, p.expect)
	default:
		r = No("%s: the reply does not match %s", p.to.label, p.expect)
		r.clearNo = errors.Is(err, io.EOF) // otherwise more might have come
	}
	r.Output = excerpt(reply.data)
	return r
}
