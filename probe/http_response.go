package probe

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/textproto"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/remote/netclient"
)

var (
	errHeaderTooLong = errors.New("the response's header is over the limit of 64 KiB")
	errEncoding      = errors.New("the body has a Content-Encoding that readyd cannot read; it reads gzip and deflate")
)

// response is an answer whose body is still to be read. It is valid only until
// the function that was given it returns.
type response struct {
	status int
	header http.Header
	body   io.Reader // as it was sent; see content

	ctx    context.Context
	label  string
	buffer *replyBuffer
}

// readHead reads an HTTP/1 response up to its body.
func readHead(conn io.Reader, method string, b *replyBuffer) (*http.Response, error) {
	var asked *http.Request // nil stands for any method whose answer has a body
	if method == http.MethodHead {
		asked = &http.Request{Method: method}
	}
	b.wire = io.LimitedReader{R: io.TeeReader(conn, &b.head), N: netclient.MaxHeader}
	b.lines.Reset(&b.wire)
	for {
		b.head.Next(b.head.Len() - b.lines.Buffered()) // an interim response
		got, err := http.ReadResponse(b.lines, asked)
		switch {
		case err != nil && b.wire.N == 0:
			return nil, errHeaderTooLong
		case err != nil:
			return nil, err
		case got.StatusCode/100 != 1 || got.StatusCode == http.StatusSwitchingProtocols:
			b.wire = io.LimitedReader{R: conn, N: math.MaxInt64}
			return got, nil
		}
	}
}

// sent returns a header's values as the server sent them. net/http takes some
// headers out, and makes up a Cache-Control for a Pragma.
func (r *response) sent(name string) []string {
	switch name {
	case "Connection", "Transfer-Encoding", "Trailer", "Content-Length", "Cache-Control":
		head := textproto.NewReader(bufio.NewReader(bytes.NewReader(r.buffer.head.Bytes())))
		if _, err := head.ReadLine(); err == nil { // there is none in HTTP/2
			header, _ := head.ReadMIMEHeader() // it has been read once already
			return header[name]
		}
	}
	return r.header[name]
}

// content returns the body without its Content-Encoding, which some servers
// apply unasked. Errors, its own and those of reading, are for failure.
func (r *response) content() (body io.Reader, err error) {
	body = r.body
	codings := strings.Split(strings.ToLower(strings.Join(r.header["Content-Encoding"], ",")), ",")
	if len(codings) > 2 {
		return nil, errEncoding
	}
	for _, coding := range slices.Backward(codings) {
		switch strings.TrimSpace(coding) {
		case "", "identity", "none", "utf-8": // the last two are common mistakes for the first
		case "gzip", "x-gzip":
			body, err = gzip.NewReader(body)
		case "deflate":
			body, err = zlib.NewReader(body)
		default:
			err = errEncoding
		}
		if err != nil {
			return nil, err
		}
	}
	return body, nil
}

// readAll passes if the whole body, of up to 1 MiB, is in buffer.data.
func (r *response) readAll(body io.Reader) Result {
	if err := r.buffer.readAll(body); err != nil {
		return r.failure(err)
	}
	return Pass()
}

// failure is the result for an error in reading the response.
func (r *response) failure(err error) Result {
	switch {
	case errors.Is(err, errReplyTooLong):
		return Fail("the body is over the limit of 1 MiB")
	case errors.Is(err, errHeaderTooLong), errors.Is(err, errEncoding):
		return Fail("%v", err)
	case errors.Is(r.ctx.Err(), context.DeadlineExceeded):
		return Fail("%s: connected, but timed out waiting for a full response", r.label)
	}
	return networkFailure(r.ctx, r.label, err)
}

func (r *response) isRedirect() bool {
	switch r.status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return r.header.Get("Location") != ""
	}
	return false
}
