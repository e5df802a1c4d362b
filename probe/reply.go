package probe

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
)

var errReplyTooLong = errors.New("the reply is over the limit")

// replyBuffer is the memory that one run needs to read a reply.
type replyBuffer struct {
	data []byte
	// An HTTP response is parsed from lines, which reads from wire.
	wire     io.LimitedReader
	lines    *bufio.Reader
	response response
	// head has an HTTP/1 request until it is sent, and then what was read for the response's header.
	head bytes.Buffer
}

// replyPool lets all probes share a few buffers.
type replyPool struct{ pool sync.Pool }

func (p *replyPool) get() *replyBuffer {
	if b, ok := p.pool.Get().(*replyBuffer); ok {
		return b
	}
	return &replyBuffer{lines: bufio.NewReader(nil)}
}

func (p *replyPool) put(b *replyBuffer) {
	const worthKeeping = 64 << 10
	b.data, b.wire.R, b.response = b.data[:0], nil, response{}
	if cap(b.data) > worthKeeping {
		b.data = nil
	}
	b.head.Reset()
	if b.head.Cap() > worthKeeping {
		b.head = bytes.Buffer{}
	}
	p.pool.Put(b)
}

// readMore adds one read to data, which never grows past maxReply.
func (b *replyBuffer) readMore(r io.Reader) error {
	b.data = slices.Grow(b.data, max(2<<10, min(len(b.data), maxReply+1-len(b.data))))
	n, err := r.Read(b.data[len(b.data):cap(b.data)])
	b.data = b.data[:len(b.data)+n]
	if len(b.data) > maxReply {
		b.data = b.data[:maxReply]
		return errReplyTooLong
	}
	return err
}

// readAll adds all that is left to data.
func (b *replyBuffer) readAll(r io.Reader) (err error) {
	for err == nil {
		err = b.readMore(r)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// excerpt copies as much of a reply as a Result keeps.
func excerpt(reply []byte) string {
	// One byte more, so that Run marks the cut.
	return strings.ToValidUTF8(string(reply[:min(len(reply), maxOutput+1)]), "\uFFFD")
}
