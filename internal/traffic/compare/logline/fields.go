package logline

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// fields gathers the named values of a line in JSON or logfmt, by the names that loggers use.
type fields struct {
	Request
	level            Level
	levelled         bool
	message, failure string
}

func (f *fields) set(name, value string) {
	name = strings.ToLower(name)
	switch name = name[strings.LastIndexByte(name, '.')+1:]; name {
	case "level", "lvl", "severity", "levelname", "level_name", "loglevel", "log_level", "@l":
		f.setLevel(value)
	case "msg", "message", "event", "@m", "@mt":
		f.message = cmp.Or(f.message, value)
	case "error", "err", "exception", "error_message", "exc_info":
		if value != "false" && value != "0" && value != "<nil>" {
			f.failure = cmp.Or(f.failure, value)
		}
	case "method", "request_method", "requestmethod", "http_method", "verb":
		f.Method = value
	case "path", "uri", "url", "request_uri", "requesturi", "request_path", "requestpath", "requesturl", "route", "target", "endpoint":
		if strings.HasPrefix(value, "/") || strings.HasPrefix(value, "http") {
			f.Path = cmp.Or(f.Path, value)
		}
	case "request":
		if method, target, _ := strings.Cut(value, " "); isMethod(method) {
			f.Method = method
			f.Path, _, _ = strings.Cut(target, " ")
		}
	case "status", "status_code", "statuscode", "http_status", "response_code", "response_status", "downstreamstatus", "code":
		f.Status = cmp.Or(f.Status, statusOf(value))
	case "bytes", "size", "body_bytes_sent", "bytes_out", "response_size":
		bytes, err := strconv.ParseInt(value, 10, 64)
		f.Bytes, f.Sized = bytes, err == nil
	default:
		if !f.Took.Known && namesTime(name) {
			f.Took = tookOf(name, value)
		}
	}
}

func (f *fields) setLevel(value string) {
	number, err := strconv.Atoi(value)
	if err != nil {
		if level, ok := levelNamed(strings.ToLower(value)); ok {
			f.level, f.levelled = level, true
		}
		return
	}
	f.levelled = true
	switch {
	case number <= 3, number >= 50 && number < 100, number >= 400: // syslog, pino, Monolog
		f.level = Error
	case number == 4, number == 40, number == 300:
		f.level = Warning
	}
}

func (f *fields) request() (Request, bool) {
	if f.Status == 0 || f.Path == "" {
		return Request{}, false
	}
	return f.Request, true
}

// maxDepth is how deep in a JSON line fields are looked for, as in http.response.status_code.
const maxDepth = 3

func (f *fields) walk(object gjson.Result, depth int) {
	object.ForEach(func(key, value gjson.Result) bool {
		switch {
		case value.Type == gjson.Number:
			f.set(key.Str, value.Raw)
		case value.Type == gjson.String:
			f.set(key.Str, value.Str)
		case !value.IsObject() || strings.HasSuffix(key.Str, "headers"):
		case key.Str == "err" || key.Str == "error" || key.Str == "exception":
			f.set("error", value.Get("message").Str)
		case depth < maxDepth:
			f.walk(value, depth+1)
		}
		return true
	})
}

func parseJSON(line string) Event {
	var f fields
	f.walk(gjson.Parse(line), 1)
	failure := strings.TrimSpace(f.failure)
	if strings.HasPrefix(failure, "Traceback") {
		failure = failure[strings.LastIndexByte(failure, '\n')+1:]
	}
	e := Event{Level: f.level, Message: cut(f.message)}
	if failure != "" {
		e.Message = cut(e.Message + ": " + cut(failure))
	}
	if !f.levelled && failure != "" {
		e.Level = Error
	}
	if request, ok := f.request(); ok {
		e.Request = request
	} else if request, ok := requestIn(f.message); ok {
		e.Request = request
	}
	return e
}
