// Package grpchealth makes the one call of gRPC's standard health service. Its two
// messages have a field each, which is not worth a gRPC library's megabytes.
package grpchealth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// The values of [Answer.Status].
const (
	Serving        = 1
	NotServing     = 2
	ServiceUnknown = 3
)

// Answer is a server's reply. Each field counts only if those before it show success.
type Answer struct {
	HTTPStatus int
	// Code is gRPC's status code, "0" for success, and Message its text.
	Code, Message string
	Status        uint64
}

// ErrGarbled is the error for a reply that is not one health message.
var ErrGarbled = errors.New("not a gRPC health reply")

// Check asks about a service, or with "" about the whole server.
func Check(ctx context.Context, a netclient.Access, service string) (Answer, error) {
	conn, err := a.DialHTTP2(ctx)
	if err != nil {
		return Answer{}, err
	}
	defer conn.Close()
	response, err := conn.RoundTrip(newRequest(a, service).WithContext(ctx))
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, netclient.MaxReply))
	if err != nil {
		return Answer{}, err
	}
	// An error may come in the only header block. A success comes after its message.
	status := response.Trailer
	if len(body) == 0 && status.Get("Grpc-Status") == "" {
		status = response.Header
	}
	answer := Answer{HTTPStatus: response.StatusCode, Code: status.Get("Grpc-Status"), Message: status.Get("Grpc-Message")}
	switch {
	case answer.HTTPStatus != http.StatusOK:
	case answer.Code == "" || !strings.HasPrefix(response.Header.Get("Content-Type"), "application/grpc"):
		err = ErrGarbled
	case answer.Code == "0":
		answer.Status, err = decode(body)
	}
	return answer, err
}

func newRequest(a netclient.Access, service string) *http.Request {
	message := append(binary.AppendUvarint([]byte{1<<3 | 2}, uint64(len(service))), service...)
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	target := &url.URL{Scheme: "http", Host: a.Address, Path: "/grpc.health.v1.Health/Check"}
	if a.Network == "unix" || strings.Contains(a.Address, "%") {
		target.Host = "localhost"
	}
	if a.TLS != nil {
		target.Scheme = "https"
		if a.TLS.ServerName != a.Host { // a proxy picks the site by this name
			target.Host = cmp.Or(a.TLS.ServerName, target.Host)
		}
	}
	return &http.Request{
		Method: http.MethodPost, URL: target, Body: io.NopCloser(bytes.NewReader(framed)), ContentLength: int64(len(framed)),
		Header: http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {"readyd"}},
	}
}

// decode returns field 1 of a lone, uncompressed message, and passes over other fields.
func decode(body []byte) (status uint64, err error) {
	if len(body) < 5 || body[0] != 0 || uint64(binary.BigEndian.Uint32(body[1:])) != uint64(len(body)-5) {
		return 0, ErrGarbled
	}
	for rest := bytes.NewBuffer(body[5:]); rest.Len() > 0; {
		tag, err := binary.ReadUvarint(rest)
		var value, skip uint64
		switch wireType := tag & 7; {
		case err != nil || tag>>3 == 0:
			return 0, ErrGarbled
		case wireType == 0:
			value, err = binary.ReadUvarint(rest)
		case wireType == 1:
			skip = 8
		case wireType == 2:
			skip, err = binary.ReadUvarint(rest)
		case wireType == 5:
			skip = 4
		default:
			err = ErrGarbled
		}
		if err != nil || skip > uint64(rest.Len()) {
			return 0, ErrGarbled
		}
		rest.Next(int(skip))
		if tag>>3 == 1 {
			status = value
		}
	}
	return status, nil
}
