package netclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"
)

// Error is a network error in words that may be published. Go's own can quote a
// URL's query or a peer's reply.
type Error struct {
	Address string
	Err     error
}

func (e *Error) Error() string { return e.Address + ": " + Explain(e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// Failure words err, or the end of ctx if that is what caused it.
func Failure(ctx context.Context, address string, err error) error {
	return &Error{address, cmp.Or(ctx.Err(), err)}
}

// Refused reports whether an error of a dial shows that nothing listens.
func Refused(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOENT)
}

// Starved reports whether err is this process's own want of descriptors, memory or local ports.
func Starved(err error) bool {
	if e, ok := errors.AsType[*net.DNSError](err); ok { // it keeps only the text
		return strings.Contains(e.Err, syscall.EMFILE.Error())
	}
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EADDRNOTAVAIL:
		return true
	}
	return false
}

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
	case errors.Is(err, ErrTooLong):
		return ErrTooLong.Error()
	case errors.Is(err, ErrNoHTTP2), strings.Contains(fmt.Sprint(err), "looked like an HTTP/1.1 header"):
		return ErrNoHTTP2.Error()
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

// publishable is an error that is already in readyd's own words.
type publishable interface {
	error
	Publishable()
}

func explainName(e x509.HostnameError) string {
	c := e.Certificate
	switch asName := (&x509.Certificate{DNSNames: []string{c.Subject.CommonName}}); {
	case c.Subject.CommonName == e.Host || asName.VerifyHostname(e.Host) == nil:
		return "the certificate has the host only as its common name, which no longer counts; reissue it with a subjectAltName"
	case net.ParseIP(e.Host) != nil:
		return "the certificate names another host, not this IP address; set tls.server_name"
	}
	return "the certificate names another host"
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
	if e, ok := errors.AsType[publishable](err); ok {
		return e.Error()
	}
	if e, ok := errors.AsType[x509.HostnameError](err); ok {
		return explainName(e)
	}
	if e, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		if strings.Contains(e.Error(), "insecure algorithm") { // the reason is not exported
			return "the certificate is signed with SHA-1 or MD5, which are no longer trusted"
		}
		return "the certificate is signed by an unknown authority, or the server leaves out an intermediate one"
	}
	if _, ok := errors.AsType[x509.SystemRootsError](err); ok {
		return "the system's CA certificates cannot be read"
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
			alert := strings.TrimPrefix(e.Err.Error(), "tls: ")
			if alert == "handshake failure" {
				alert += " (it may want a client certificate, or offer only old ciphers)"
			}
			return "the server refused the TLS handshake: " + alert
		}
		if strings.HasPrefix(err.Error(), "tls: server selected unsupported protocol version") {
			return "the server speaks only a version of TLS that is too old"
		}
		if strings.HasPrefix(err.Error(), "tls: failed to parse certificate") {
			return "the certificate is malformed"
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
