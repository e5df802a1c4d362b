// Package neterr words network errors for an operator. Go's own messages can
// quote a URL's query or a peer's reply, so they must not be published.
package neterr

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"
)

// Explain says what went wrong in a dial, TLS handshake, write or read, as a
// phrase to put after "ADDRESS: ". An error of any other kind gets a general
// phrase, so word your own errors yourself.
func Explain(err error) string {
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		if e.IsNotFound {
			return "the host name is not known"
		}
		return "the host name could not be looked up"
	}
	if phrase := explainTLS(err); phrase != "" {
		return phrase
	}
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, syscall.EAGAIN):
		return "the listener's queue is full"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded), timeout != nil && timeout.Timeout():
		return "timed out"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.EPIPE):
		return "the connection was closed before a full answer"
	case errors.Is(err, syscall.ENOENT):
		return "no such file or socket"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*net.AddrError](err); ok {
		return "the address is not valid"
	}
	return "the answer could not be understood"
}

func explainTLS(err error) string {
	if e, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		switch {
		case e.Reason != x509.Expired || e.Cert == nil:
			return "the certificate is not valid for this use"
		case time.Now().Before(e.Cert.NotBefore):
			return "the certificate is not valid until " + e.Cert.NotBefore.UTC().Format(time.RFC3339)
		}
		return "the certificate expired on " + e.Cert.NotAfter.UTC().Format(time.RFC3339)
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "the certificate names another host"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "the certificate is signed by an unknown authority"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the certificate could not be verified"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the server does not speak TLS"
	}
	// crypto/tls and net/http export no type for the rest.
	for ; err != nil; err = errors.Unwrap(err) {
		if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" {
			return "the server refused the TLS handshake: " + strings.TrimPrefix(e.Err.Error(), "tls: ")
		}
		if strings.HasPrefix(err.Error(), "tls: ") {
			return "the TLS handshake failed"
		}
		if err.Error() == "http: server gave HTTP response to HTTPS client" {
			return "the server does not speak TLS"
		}
	}
	return ""
}
