package probe

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/netclient"
)

// tcpProbe passes when it can connect, and the reply is as expected.
type tcpProbe struct {
	to        *server
	send      *Text
	expect    *Pattern
	expectHex []byte
	buffers   *replyPool
}

func tcpHelp() config.Help {
	return config.Help{
		About: "A port or Unix socket accepts a connection, and replies as expected.",
		Example: `address = "127.0.0.1:11211"
send = "version\r\n"
expect = '^VERSION '`,
		Keys: map[string]string{
			"send":       "What to write after connecting.",
			"send_hex":   "Raw bytes in place of `send`, as in `\"80 0b 00 00\"`.",
			"expect":     "A regexp; the probe reads until it matches, the server hangs up, 1 MiB has come or `timeout` ends.",
			"expect_hex": "The bytes that the reply must start with, in place of `expect`.",
		},
	}
}

func newTCP(k *Keys) Checker {
	p := &tcpProbe{
		to:        k.server(netclient.Options{ProxyProtocol: true}),
		send:      k.message("send"),
		expect:    k.Pattern("expect"),
		expectHex: readHex(k, "expect_hex"),
		buffers:   &k.host.buffers,
	}
	if raw := readHex(k, "send_hex"); len(raw) > 0 {
		p.send = &Text{string(raw)}
	}
	for _, key := range []string{"send", "expect"} {
		if k.Has(key) && k.Has(key+"_hex") {
			k.Errorf(key, "both %s and %[1]s_hex are set; keep one", key)
		}
	}
	if p.expect != nil && (p.expect.namesAHighByte() || meansBytes(p.expect.source)) {
		// The character may be meant. If it is not, the probe fails, or under negate is unknown.
		k.Warnf("expect", `expect matches text, so \x80 to \xff never match one byte; for raw bytes use expect_hex`)
	}
	if k.IsText("send") {
		if written, _ := k.Secret("send").Value(); regexp.MustCompile(`\\(x[[:xdigit:]]{2}|[rn]$)`).MatchString(written) {
			k.Errorf("send", `send goes out with its backslashes; write \r\n in double quotes, and raw bytes in send_hex`)
		}
	}
	return p
}

func readHex(k *Keys, key string) []byte {
	digits := strings.NewReplacer("0x", "", `\x`, "", ":", "").Replace(k.String(key, ""))
	data, err := hex.DecodeString(strings.Join(strings.Fields(digits), ""))
	if k.Has(key) && (err != nil || len(data) == 0 || !k.IsText(key)) {
		k.Errorf(key, `%s must be pairs of hex digits in quotes, as in "80 00 ff"`, key)
	}
	return data
}

// lastWord is how long a server gets to add to what has passed so far: the rest of
// a line, or its refusal of a client certificate.
const lastWord = 250 * time.Millisecond

func (p *tcpProbe) Check(ctx context.Context, _ Input) Result {
	to, askedForCertificate := p.to.Access, new(bool)
	if to.TLS != nil {
		to.TLS = notingRequest(to.TLS, askedForCertificate)
	}
	session, hangUp := ctx, func() {}
	if to.TLS != nil || p.expect != nil {
		session, hangUp = context.WithCancel(ctx)
	}
	defer hangUp()
	conn, err := to.Stream(session)
	if err != nil {
		return p.to.failure(ctx, err)
	}
	defer conn.Close()
	if send := p.send.Value(); send != "" {
		if _, err := io.WriteString(conn, send); err != nil {
			return p.to.failure(ctx, err)
		}
	}
	if p.expect != nil || len(p.expectHex) > 0 {
		return p.awaitMatch(ctx, conn, hangUp)
	}
	if *askedForCertificate {
		// Under TLS 1.3, a server turns a client down only after the handshake.
		defer time.AfterFunc(graceWithin(ctx), hangUp).Stop()
		_, err := conn.Read(make([]byte, 1))
		if err != nil && session.Err() == nil && !errors.Is(err, io.EOF) {
			return p.to.failure(ctx, err)
		}
	}
	return Pass()
}

func graceWithin(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return min(lastWord, time.Until(deadline)/2)
}

// notingRequest returns settings that set asked if the server asks for a client certificate.
func notingRequest(c *tls.Config, asked *bool) *tls.Config {
	c = c.Clone()
	c.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		*asked = true
		if len(c.Certificates) > 0 && request.SupportsCertificate(&c.Certificates[0]) == nil {
			return &c.Certificates[0], nil
		}
		return new(tls.Certificate), nil
	}
	return c
}

// mayBeCutShort reports whether more of the same line could undo a match, as ".2" would after "1.4".
func (p *tcpProbe) mayBeCutShort(reply []byte) bool {
	return p.expect != nil && !bytes.HasSuffix(reply, []byte("\n")) && !p.matches(append(slices.Clip(reply), '0'))
}

func (p *tcpProbe) matches(reply []byte) bool {
	if p.expect == nil {
		return bytes.HasPrefix(reply, p.expectHex)
	}
	return p.expect.Match(reply) || hasByteOrderMark(reply) && p.expect.Match(asText(reply))
}

// awaitMatch reads until the reply matches, as most servers never say that it is over.
func (p *tcpProbe) awaitMatch(ctx context.Context, conn io.Reader, hangUp func()) (r Result) {
	reply := p.buffers.get()
	defer p.buffers.put(reply)
	var err error
	matched := false
	for err == nil {
		stopWaiting := func() bool { return false }
		if matched {
			stopWaiting = time.AfterFunc(graceWithin(ctx), hangUp).Stop
		}
		err = reply.readMore(conn)
		stopWaiting()
		matched = len(reply.data) > 0 && p.matches(reply.data)
		if matched && (err != nil || !p.mayBeCutShort(reply.data)) {
			return Pass()
		}
		if p.expect == nil && !bytes.HasPrefix(p.expectHex, reply.data) {
			r = No("%s: the reply does not start with expect_hex", p.to.Address)
			r.Output = excerpt([]byte(hex.Dump(reply.data[:min(len(reply.data), 256)])))
			return r
		}
	}
	switch {
	case len(reply.data) == 0 && ctx.Err() != nil:
		return Fail("%s: connected, but timed out waiting for a reply", p.to.Address)
	case len(reply.data) == 0 || p.expect == nil:
		return p.to.failure(ctx, err)
	case errors.Is(err, errReplyTooLong):
		r = Fail("%s: the reply does not match %s within the limit of 1 MiB", p.to.Address, p.expect)
	default:
		r = No("%s: the reply does not match %s", p.to.Address, p.expect)
		// Unless the server hung up, more might have come.
		r.clearNo = errors.Is(err, io.EOF) && p.expect.canRead(asText(reply.data))
	}
	r.Output = excerpt(reply.data)
	return r
}
