package probe

import (
	"errors"
	"io"
	"net/http"
)

const maxHTTPHeader = 64 << 10

var errHeaderTooLong = errors.New("the header is over the limit")

// httpResponse is what a probe needs of a response's head.
type httpResponse struct {
	status   int
	location string
}

// readResponse reads the body into b.data even if nobody looks at it: a server
// that dies halfway has not answered.
func readResponse(conn io.Reader, method string, b *replyBuffer) (httpResponse, error) {
	var asked *http.Request // nil stands for any method whose answer has a body
	if method == http.MethodHead {
		asked = &http.Request{Method: method}
	}
	b.data, b.wire = b.data[:0], io.LimitedReader{R: conn, N: maxHTTPHeader}
	b.lines.Reset(&b.wire)
	for {
		response, err := http.ReadResponse(b.lines, asked) //nolint:bodyclose // Close would read on, past the limit
		if err != nil && b.wire.N == 0 {
			err = errHeaderTooLong
		}
		if err != nil {
			return httpResponse{}, err
		}
		if response.StatusCode/100 == 1 && response.StatusCode != http.StatusSwitchingProtocols {
			continue // the real answer is still to come
		}
		b.wire.N = 8 * maxReply // room for the framing of the smallest chunks
		for err == nil {
			err = b.readMore(response.Body)
		}
		if !errors.Is(err, io.EOF) {
			return httpResponse{}, err
		}
		return httpResponse{response.StatusCode, response.Header.Get("Location")}, nil
	}
}

func (r httpResponse) isRedirect() bool {
	switch r.status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return r.location != ""
	}
	return false
}
