package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
)

const (
	defaultWait = 30 * time.Second
	longestWait = 5 * time.Minute
)

// query is what a reader may add to a request for statements.
type query struct {
	deployment string
	reader     roles.Reader
	after      uint64
	wait       time.Duration // 0 for no long poll
}

// parseQuery refuses what it does not understand: a mistyped "deployment" must
// not pass for a request about any deployment.
func (a api) parseQuery(raw string, known ...string) (query, error) {
	q := query{reader: roles.Reader{Local: a.local}}
	if raw == "" {
		return q, nil
	}
	if a.local {
		known = append(slices.Clip(known), "output")
	}
	// Ids may hold a plus and never a space, so a plus is taken as it is typed.
	values, err := url.ParseQuery(strings.ReplaceAll(raw, "+", "%2B"))
	if err != nil {
		return q, protocol.Refuse(http.StatusBadRequest, "the query cannot be parsed")
	}
	if values.Has("after") && !values.Has("wait") {
		q.wait = defaultWait
	} else if values.Has("wait") && !values.Has("after") {
		return q, protocol.Refuse(http.StatusBadRequest, "wait needs after=SEQUENCE")
	}
	for key, list := range values {
		if err := q.set(key, list, known); err != nil {
			return q, protocol.Refuse(http.StatusBadRequest, "%v", err)
		}
	}
	return q, nil
}

func (q *query) set(key string, values, known []string) (err error) {
	if !slices.Contains(known, key) {
		return fmt.Errorf("unknown parameter %q; %s", text.Cut(key, 80), text.Suggest(key, known))
	}
	if len(values) > 1 {
		return fmt.Errorf("%s is given more than once", key)
	}
	switch value := values[0]; key {
	case "deployment":
		q.deployment, err = value, names.CheckID("deployment id", value)
	case "nonce":
		q.reader.Nonce, err = value, names.CheckID("nonce", value)
	case "output": // false gives a statement that may be passed on
		q.reader.Local, err = strconv.ParseBool(value)
	case "after":
		if q.after, err = strconv.ParseUint(value, 10, 64); err != nil {
			err = errors.New("after must be a statement's sequence number")
		}
	case "wait":
		if q.wait, err = text.ParseDuration(value); q.wait > longestWait {
			err = fmt.Errorf("wait is over the limit of %s", text.Duration(longestWait))
		}
	}
	return err
}
