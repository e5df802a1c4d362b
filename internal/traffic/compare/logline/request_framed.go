package logline

import (
	"strconv"
	"strings"
)

// ginRequest reads `[GIN] DATE | 200 | 1.5ms | ADDRESS | GET "/path"`.
func ginRequest(line string) (r Request, ok bool) {
	if !strings.HasPrefix(line, "[GIN] ") {
		return r, false
	}
	parts := strings.SplitN(line, "|", 5)
	if len(parts) < 5 {
		return r, false
	}
	method, path, _ := strings.Cut(strings.TrimSpace(parts[4]), " ")
	r = Request{Method: method, Path: strings.Trim(path, ` "`), Status: statusOf(strings.TrimSpace(parts[1]))}
	r.Took = tookOf("", strings.TrimSpace(parts[2]))
	return r, r.Status != 0
}

// uwsgiRequest reads "... GET /path => generated 5 bytes in 12 msecs (HTTP/1.1 200) ...".
func uwsgiRequest(line string) (r Request, ok bool) {
	head, tail, found := strings.Cut(line, " => generated ")
	if !found {
		return r, false
	}
	asked, answered := strings.Fields(head), strings.Fields(cut(tail))
	if len(asked) < 2 || len(answered) < 7 {
		return r, false
	}
	r = Request{Method: asked[len(asked)-2], Path: asked[len(asked)-1], Status: statusOf(strings.TrimSuffix(answered[6], ")"))}
	bytes, err := strconv.ParseInt(answered[0], 10, 64)
	r.Bytes, r.Sized, r.Took = bytes, err == nil, tookOf(answered[4], answered[3])
	return r, r.Status != 0
}
