package protocol

import (
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/readyd/readyd/readiness"
)

// HistoryFilter picks rows of history. A field that is not set picks all.
type HistoryFilter struct {
	Role, Deployment string
	Since            time.Time
	// Verdicts holds states and reasons, of which a row must have one.
	Verdicts []string
	// Limit is how many of each role's last rows are wanted.
	Limit int
}

// Query is the reverse of ParseHistoryFilter.
func (f HistoryFilter) Query() string {
	return url.Values{
		"role": {f.Role}, "deployment": {f.Deployment}, "verdict": f.Verdicts,
		"since": {f.Since.UTC().Format(time.RFC3339Nano)}, "limit": {strconv.Itoa(f.Limit)},
	}.Encode()
}

// ParseHistoryFilter reads the query of a request for history.
func ParseHistoryFilter(q url.Values) (f HistoryFilter, err error) {
	f = HistoryFilter{Role: q.Get("role"), Deployment: q.Get("deployment"), Verdicts: q["verdict"]}
	if q.Has("since") {
		f.Since, err = time.Parse(time.RFC3339Nano, q.Get("since"))
	}
	if q.Has("limit") && err == nil {
		f.Limit, err = strconv.Atoi(q.Get("limit"))
	}
	return f, err
}

// Keeps reports whether a row passes all but the Role and the Limit.
func (f HistoryFilter) Keeps(at time.Time, deployment string, state readiness.State, reason readiness.Reason) bool {
	return !at.Before(f.Since) && (f.Deployment == "" || f.Deployment == deployment) &&
		(len(f.Verdicts) == 0 || slices.Contains(f.Verdicts, string(state)) || slices.Contains(f.Verdicts, string(reason)))
}
