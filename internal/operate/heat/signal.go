// Package heat answers OpenStack Heat: its wait conditions, the hooks that
// pause a stack, and its software deployments.
//
// Heat takes a signal that it cannot read for a success, and some it drops after
// answering 200. So every body here is a JSON object of known length, with the
// keys that its handle wants and no others.
package heat

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/text"
)

// maxReason is the width of the column in which Heat keeps an event's reason.
const maxReason = 255

// Handle is a kind of wait condition handle. It decides method and spelling.
type Handle string

// The kinds of handle.
const (
	// Token is OS::Heat::WaitConditionHandle with TOKEN_SIGNAL.
	Token Handle = "token"
	// Signed is the same with CFN_SIGNAL or TEMP_URL_SIGNAL, or OS::Heat::SwiftSignalHandle.
	Signed Handle = "signed"
	// AWS is AWS::CloudFormation::WaitConditionHandle or OS::Heat::UpdateWaitConditionHandle.
	AWS Handle = "aws"
)

// Signal is one node's answer to a wait condition.
type Signal struct {
	Success bool
	Reason  string
	Data    string
	// ID must be the same each time that a node signals, or it counts as several.
	ID string
}

// Status is Heat's word for the outcome.
func (s Signal) Status() string {
	if s.Success {
		return "SUCCESS"
	}
	return "FAILURE"
}

// Sender sends one request. It must follow no redirect: that could drop the body,
// and an empty signal is a success.
type Sender interface {
	Open(ctx context.Context, method string, u *url.URL, header http.Header, body []byte) (*http.Response, error)
}

// Endpoint is where signals go. Its URL's query and its token are secrets.
type Endpoint struct {
	URL    *url.URL
	Token  string
	Client Sender
	// Retrying, if set, is told why another try follows.
	Retrying func(error)
}

// ParseURL reads a signal URL. Its errors do not quote it.
func ParseURL(s string) (*url.URL, error) {
	s = strings.TrimSpace(s)
	if isUnset(s) {
		return nil, errors.New("the URL is empty; a handle has an endpoint only with TOKEN_SIGNAL, and otherwise an alarm_url in its signal attribute")
	}
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the URL is not valid; pass the handle's http or https URL, in quotes")
	}
	return u, nil
}

// ParseToken reads a Keystone token. Its errors do not quote it.
func ParseToken(s string) (string, error) {
	s = strings.TrimSpace(s)
	if isUnset(s) {
		return "", errors.New("the token is empty; a handle has one only with TOKEN_SIGNAL")
	}
	if strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the token holds a space or an unprintable character; pass the token alone")
	}
	return s, nil
}

// isUnset knows what a template leaves behind for an attribute that has no value.
func isUnset(s string) bool { return s == "" || s == "None" || s == "null" }

// Handle returns the kind that name stands for. Without a name it never picks
// AWS: an AWS handle refuses the other spelling, while Swift would take AWS's
// for a success whatever it said.
func (e *Endpoint) Handle(name string) (Handle, error) {
	switch h := Handle(strings.ToLower(name)); h {
	case "":
		if e.Token != "" && !e.isSigned() || strings.HasSuffix(e.URL.Path, "/signal") {
			return Token, nil
		}
		return Signed, nil
	case AWS:
		if e.URL.Query().Has("temp_url_sig") {
			return "", errors.New("this is a Swift URL, where Heat would take any signal in AWS's spelling for a success; use --handle signed")
		}
		return h, nil
	case Token, Signed:
		return h, nil
	}
	return "", fmt.Errorf("unknown handle %q; %s", text.Cut(name, 80), text.Suggest(name, []string{string(Token), string(Signed), string(AWS)}))
}

func (e *Endpoint) isSigned() bool {
	query := e.URL.Query()
	return query.Has("temp_url_sig") || query.Has("Signature")
}

// Send delivers s, and tries again after passing faults until ctx ends. A success
// may cease to be true meanwhile, so it is taken from again for each further try.
// Send returns the signal of the last try.
func (e *Endpoint) Send(ctx context.Context, h Handle, s Signal, again func() Signal) (Signal, error) {
	tries := 0
	err := e.deliver(ctx, func() request {
		tries++
		if tries > 1 && s.Success {
			s = again()
		}
		return e.signalRequest(h, s)
	})
	return s, err
}

func (e *Endpoint) signalRequest(h Handle, s Signal) request {
	status, reason := s.Status(), text.Line(s.Reason, maxReason)
	r := request{
		method:      http.MethodPut,
		contentType: "application/json",
		body:        map[string]string{"status": status, "reason": reason, "data": s.Data, "id": s.ID},
		invalid:     "if the handle is an AWS::CloudFormation::WaitConditionHandle, use --handle aws",
	}
	switch h {
	case Token:
		r.method, r.token, r.invalid = http.MethodPost, e.Token, "check that the URL is the handle's endpoint"
	case AWS:
		r.contentType = "" // S3 includes it in the signature
		r.body = map[string]string{"Status": status, "Reason": reason, "Data": s.Data, "UniqueId": s.ID}
		r.invalid = "if the handle is an OS::Heat::WaitConditionHandle, use --handle signed"
	}
	return r
}

// CheckHook accepts the name of a hook at which Heat can pause a resource.
func CheckHook(hook string) error {
	hooks := []string{"pre-create", "pre-update", "pre-delete", "post-create", "post-update", "post-delete"}
	if !slices.Contains(hooks, hook) {
		return fmt.Errorf("unknown hook %q; %s", text.Cut(hook, 80), text.Suggest(hook, hooks))
	}
	return nil
}

// ErrHookNotSet means that the resource is not paused at the hook.
var ErrHookNotSet = errors.New("the resource is not paused at this hook: Heat has not reached it yet, or it is already cleared")

// UnsetHook lets a paused resource go on. It waits for Heat to reach the hook
// until ctx ends, and then returns [ErrHookNotSet].
func (e *Endpoint) UnsetHook(ctx context.Context, hook string) error {
	r := request{
		method:      http.MethodPost,
		contentType: "application/json",
		token:       e.Token,
		body:        map[string]string{"unset_hook": hook},
		invalid:     "check that the URL is the paused resource's, and ends in /signal",
	}
	return e.deliver(ctx, func() request { return r })
}
