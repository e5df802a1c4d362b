package netclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"syscall"
	"testing"
)

// The probe package tests certificate errors with real handshakes.
func TestExplainQuotesNothing(t *testing.T) {
	for want, err := range map[string]error{
		"connection refused":                   &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)},
		"timed out":                            context.DeadlineExceeded,
		"cancelled":                            context.Canceled,
		"the host name is not known":           &net.DNSError{Name: "hunter2", IsNotFound: true},
		"the host name could not be looked up": &net.DNSError{Name: "hunter2", IsTimeout: true},
		"the answer could not be understood":   errors.New(`malformed HTTP response "hunter2"`),
		"the TLS handshake failed":             errors.New("tls: server chose hunter2"),

		"the connection was closed before a full answer":        fmt.Errorf("hunter2: %w", io.ErrUnexpectedEOF),
		"the server refused the TLS handshake: bad certificate": &net.OpError{Op: "remote error", Err: errors.New("tls: bad certificate")},
	} {
		for _, err := range []error{err, &url.Error{Op: "Get", URL: "http://a/?token=hunter2", Err: err}} {
			if got := Explain(err); got != want {
				t.Errorf("%v became %q, want %q", err, got, want)
			}
		}
	}
}
