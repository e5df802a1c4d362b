package etcd

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// The gRPC status codes that the gateway passes on.
const (
	codeInvalid         = 3
	CodeNotFound        = 5 // of a lease
	codeDenied          = 7
	CodeExhausted       = 8
	codeNotEnabled      = 9
	codeCompacted       = 11
	codeUnavailable     = 14
	codeUnauthenticated = 16

	// These two are told apart from codeInvalid here, and never sent by etcd.
	codeBadLogin = -1
	codeNoLogin  = -2
)

// Error is a refusal by a member.
type Error struct {
	Host string
	Code int
}

func (e *Error) Error() string {
	phrase, ok := map[int]string{
		codeBadLogin:        "etcd refused the user and password",
		codeNoLogin:         "etcd wants a login; give a user and password",
		codeInvalid:         "etcd refused the request as invalid or too large",
		CodeNotFound:        "the lease has ended",
		codeDenied:          "the etcd user has no permission for the prefix",
		CodeExhausted:       "etcd is out of space, or overloaded",
		codeCompacted:       "etcd has compacted the revision being read",
		codeUnavailable:     "the member has no leader, or is unavailable",
		codeUnauthenticated: "etcd refused the login's token",
	}[e.Code]
	if !ok {
		phrase = fmt.Sprintf("etcd answered with gRPC code %d; its log says why", e.Code)
	}
	return e.Host + ": " + phrase
}

// Permanent reports whether the login is at fault, which no waiting will mend.
func (e *Error) Permanent() bool {
	return e.Code == codeBadLogin || e.Code == codeNoLogin || e.Code == codeDenied
}

// final reports whether every other member would say the same.
func (e *Error) final() bool {
	return e.Permanent() || slices.Contains([]int{codeInvalid, CodeNotFound, CodeExhausted, codeCompacted}, e.Code)
}

// envelope is what every answer has. The gateway writes 64-bit numbers as text.
type envelope struct {
	Header struct {
		Revision int64 `json:"revision,string"`
	} `json:"header"`
}

type headed interface{ revision() int64 }

func (e *envelope) revision() int64 { return e.Header.Revision }

// decode takes nothing for success but an answer with etcd's header: a proxy's
// or a stranger's 200 has stored nothing.
func decode(host string, status int, body []byte, reply headed) error {
	if status == http.StatusOK {
		if json.Unmarshal(body, reply) != nil || reply.revision() <= 0 {
			return fmt.Errorf("%s: the answer is not that of etcd's JSON gateway", host)
		}
		return nil
	}
	var refusal struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	switch {
	case strings.HasPrefix(string(body), "CommonName of client"):
		return fmt.Errorf("%s: with authentication on, etcd's gateway refuses a client certificate that has a common name; use one without", host)
	case json.Unmarshal(body, &refusal) != nil || refusal.Code <= 0:
		return fmt.Errorf("%s: the answer was %s, which is not that of etcd's JSON gateway", host, netclient.Status(status))
	case strings.HasSuffix(refusal.Message, "user name is empty"):
		return &Error{host, codeNoLogin}
	}
	return &Error{host, refusal.Code}
}

// sortedOnce makes one fault read the same, whichever member was tried first.
func sortedOnce(phrases []string) []string {
	slices.Sort(phrases)
	return slices.Compact(phrases)
}
