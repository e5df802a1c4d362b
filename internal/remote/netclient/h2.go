package netclient

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
)

// MaxHeader bounds the header of an HTTP response.
const MaxHeader = 64 << 10

// ErrNoHTTP2 is the error for a TLS server that did not agree to HTTP/2.
var ErrNoHTTP2 = errors.New("the server does not offer HTTP/2")

// DialHTTP2 opens an HTTP/2 connection: agreed in the TLS handshake, or without
// TLS by prior knowledge. The caller closes it, and so does the end of ctx.
func (a Access) DialHTTP2(ctx context.Context) (*http.ClientConn, error) {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true, MaxResponseHeaderBytes: MaxHeader}
	scheme := "http"
	if a.TLS != nil {
		scheme, a.TLS = "https", a.TLS.Clone()
		// A server that shares no protocol with us would refuse the handshake, and say less.
		a.TLS.NextProtos = []string{"h2", "http/1.1"}
	}
	transport.Protocols.SetHTTP2(a.TLS != nil)
	transport.Protocols.SetUnencryptedHTTP2(a.TLS == nil)
	conn, err := a.Dial(ctx)
	if err != nil {
		return nil, err
	}
	if secure, ok := conn.(*tls.Conn); ok && secure.ConnectionState().NegotiatedProtocol != "h2" {
		conn.Close()
		return nil, ErrNoHTTP2
	}
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	transport.DialTLSContext = transport.DialContext
	client, err := transport.NewClientConn(ctx, scheme, "server:1") // the address is never dialled
	if err != nil {
		conn.Close()
	}
	return client, err
}
