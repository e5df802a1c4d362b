package logline

import (
	"strconv"
	"strings"
	"time"
)

// Request is one line of an access log.
type Request struct {
	Method, Path string
	Status       int
	// Bytes is the length of the answer, if Sized.
	Bytes int64
	Sized bool
	Took  Took
}

// Took is how long an answer took. The zero Took means that the log does not say.
type Took struct {
	// Value is in seconds, unless NoUnit.
	Value         float64
	Known, NoUnit bool
}

func isMethod(word string) bool {
	switch word {
	case "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS":
		return true
	}
	return false
}

func statusOf(word string) int {
	if len(word) != 3 || word[0] < '1' || word[0] > '5' {
		return 0
	}
	status, _ := strconv.Atoi(word) // 0 if it is no number
	return status
}

func requestIn(line string) (Request, bool) {
	for rest := line; ; {
		_, after, found := strings.Cut(rest, `"`)
		if !found {
			break
		}
		rest = after
		method, target, _ := strings.Cut(after, " ")
		if !isMethod(method) {
			continue
		}
		target, tail, _ := strings.Cut(target, `"`)
		target, _, _ = strings.Cut(target, " ")
		r := Request{Method: method, Path: target}
		ok := r.readCommon(tail) || r.readHAProxy(line[:len(line)-len(after)])
		return r, ok
	}
	if strings.Contains(line, "status=") || strings.Contains(line, "code=") {
		var f fields
		eachPair(line, f.set)
		if r, ok := f.request(); ok {
			return r, true
		}
	}
	if r, ok := ginRequest(line); ok {
		return r, true
	}
	if r, ok := uwsgiRequest(line); ok {
		return r, true
	}
	return bareRequest(line)
}

// readCommon reads what follows the request in the common and combined formats,
// to which servers add the time in ways of their own.
func (r *Request) readCommon(tail string) bool {
	status, tail, _ := strings.Cut(strings.TrimLeft(tail, " "), " ")
	r.Status = statusOf(status)
	if r.Status == 0 {
		return false
	}
	size, tail, _ := strings.Cut(tail, " ")
	bytes, err := strconv.ParseInt(size, 10, 64)
	r.Bytes, r.Sized = bytes, err == nil
	if strings.HasPrefix(tail, `"`) { // the referrer and the user agent are the client's words
		parts := strings.SplitN(tail, `"`, 5)
		tail = ""
		if len(parts) == 5 {
			tail = parts[4]
		}
	}
	var whole Took
	for word := range strings.FieldsSeq(tail) {
		name, value, named := strings.Cut(word, "=")
		if !named {
			name, value = "", word
		}
		value = strings.Trim(value, `",()`)
		switch took := tookOf(name, value); {
		case !took.Known, named && !namesTime(name):
		case !took.NoUnit || strings.Contains(value, "."):
			r.Took = Took{Value: took.Value, Known: true} // nginx and gunicorn write seconds
			return true
		default:
			whole = took
		}
	}
	r.Took = whole
	return true
}

// readHAProxy reads what comes before the request: "0/0/1/12/13 200 512 - - ---- ...".
func (r *Request) readHAProxy(head string) bool {
	words := strings.Fields(head)
	for i := 0; i+2 < len(words); i++ {
		timers := words[i]
		if strings.Count(timers, "/") != 4 || statusOf(words[i+1]) == 0 {
			continue
		}
		total, err := strconv.ParseUint(strings.TrimPrefix(timers[strings.LastIndexByte(timers, '/')+1:], "+"), 10, 32)
		r.Status, r.Took = statusOf(words[i+1]), Took{Value: float64(total) / 1000, Known: err == nil}
		return true
	}
	return false
}

// bareRequest reads "GET /path 200 12ms", as many frameworks write it.
func bareRequest(line string) (r Request, ok bool) {
	head, tail, found := strings.Cut(line, " /")
	r.Method = head[strings.LastIndexAny(head, " ]:")+1:]
	if !found || !isMethod(r.Method) {
		return r, false
	}
	words := strings.Fields("/" + cut(tail))
	r.Path = words[0]
	for i := 1; i < len(words); i++ {
		word := strings.Trim(words[i], "(),")
		if r.Status == 0 && i <= 3 {
			r.Status = statusOf(word)
			continue
		}
		if i+1 < len(words) && strings.Trim(words[i+1], "),") == "ms" {
			word += "ms"
		}
		if took := tookOf("", word); took.Known && !took.NoUnit {
			r.Took = took
			break
		}
	}
	return r, r.Status != 0
}

// eachPair calls set for each name=value of a line in logfmt.
func eachPair(line string, set func(name, value string)) {
	for {
		before, rest, found := strings.Cut(line, "=")
		if !found {
			return
		}
		var value string
		if quoted, ok := strings.CutPrefix(rest, `"`); ok {
			value, line, _ = strings.Cut(quoted, `"`)
		} else {
			value, line, _ = strings.Cut(rest, " ")
		}
		set(before[strings.LastIndexByte(before, ' ')+1:], value)
	}
}

// namesTime takes a name in lower case.
func namesTime(name string) bool {
	switch name {
	case "rt", "ms", "dur":
		return true
	}
	return !strings.Contains(name, "upstream") && containsAny(name,
		"duration", "latency", "elapsed", "took", "dur_", "time_ms", "timems", "time_taken", "request_time", "requesttime", "response_time", "responsetime")
}

// tookOf reads a time whose unit follows its number or ends its name, if it has one.
func tookOf(name, value string) Took {
	if value == "" || !isDigit(value[0]) {
		return Took{}
	}
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		d, err := time.ParseDuration(value)
		return Took{Value: d.Seconds(), Known: err == nil}
	}
	ends := func(suffixes ...string) bool {
		for _, suffix := range suffixes {
			if strings.HasSuffix(name, suffix) {
				return true
			}
		}
		return false
	}
	switch {
	case ends("ms", "msecs", "millis", "milliseconds"):
		return Took{Value: number / 1e3, Known: true}
	case ends("us", "micros", "microseconds"):
		return Took{Value: number / 1e6, Known: true}
	case ends("ns", "nanos", "nanoseconds"):
		return Took{Value: number / 1e9, Known: true}
	case ends("_s", "sec", "secs", "seconds", "request_time") || name == "rt":
		return Took{Value: number, Known: true}
	}
	return Took{Value: number, Known: true, NoUnit: true}
}
