package logline

import (
	"hash/crc32"
	"path"
	"strings"
)

const (
	maxSegments = 6
	// A longer segment of a path is taken for a token or a title.
	maxSegment = 24
)

// Route returns a request's method and path, with * for ids and hashes, and with no
// query. Its area is the start of it, which gathers routes that hold names or titles.
func (r Request) Route() (route, area string) {
	target := r.Path
	if i := strings.IndexAny(target, "?#;"); i >= 0 {
		target = target[:i]
	}
	if _, rest, absolute := strings.Cut(target, "://"); absolute {
		_, target, _ = strings.Cut(rest, "/")
	}
	var b strings.Builder
	b.Grow(64)
	if isMethod(r.Method) {
		b.WriteString(r.Method)
		b.WriteByte(' ')
	}
	depth, areaEnd := 0, 0
	for segment := range strings.SplitSeq(strings.Trim(target, "/"), "/") {
		if depth == maxSegments {
			break
		}
		depth++
		b.WriteByte('/')
		b.WriteString(general(segment))
		if areaEnd == 0 && segment != "api" && !isVersion(segment) {
			areaEnd = b.Len()
		}
	}
	route = b.String()
	if areaEnd == 0 || areaEnd == len(route) {
		return route, ""
	}
	return route, route[:areaEnd] + "/..."
}

func isVersion(segment string) bool {
	return len(segment) == 2 && segment[0] == 'v' && isDigit(segment[1])
}

func general(segment string) string {
	if isVersion(segment) || len(segment) <= maxSegment && !strings.ContainsAny(segment, "0123456789%@=") {
		return segment
	}
	if ext := path.Ext(segment); len(ext) > 1 && len(ext) <= len(".woff2") && isLetter(ext[1]) {
		return "*" + ext
	}
	return "*"
}

// IsCheck reports whether a request seems to come from a monitor or a load balancer.
// line is the whole line that it was read from.
func (r Request) IsCheck(line string) bool {
	target, _, _ := strings.Cut(r.Path, "?")
	name := strings.TrimLeft(path.Base(target), "_")
	switch name {
	case "ping", "up", "status", "metrics", "ready", "readyz", "readiness", "live", "livez", "liveness", "alive", "nginx_status", "server-status":
		return true
	}
	return strings.HasPrefix(name, "health") || r.Method == "OPTIONS" && target == "/" ||
		containsAny(line, "HealthChecker", "kube-probe", "GoogleHC", "Consul Health", "Prometheus/", "Envoy/HC", "check_http")
}

const (
	maxWords = 12
	// wordLength is the letters that stand for one word in a Kind.
	wordLength = 3
)

// Kind is what messages have in common that differ only in their numbers, ids,
// paths and quoted values. It is made of short hashes of words, so it can be stored.
type Kind string

// KindOf returns the kind of a message.
func KindOf(message string) Kind {
	// nginx appends the client, the server and the request to each error.
	message, _, _ = strings.Cut(message, ", client: ")
	kind := make([]byte, 0, maxWords*wordLength)
	quote := byte(0)
	for word := range strings.FieldsSeq(message) {
		name, value, named := strings.Cut(word, "=")
		switch {
		case named && quote == 0 && (name == "msg" || name == "err" || name == "error"):
			word = strings.TrimPrefix(value, `"`)
		case named && quote == 0:
			word = value
			if !strings.HasPrefix(value, `"`) {
				continue
			}
		}
		if quote == 0 && word != "" && (word[0] == '"' || word[0] == '\'') {
			quote, word = word[0], word[1:]
		}
		if quote != 0 {
			if strings.IndexByte(word, quote) >= 0 {
				quote = 0
			}
			continue
		}
		word = strings.Trim(word, `:;,.()[]{}<>!?"-`)
		if len(word) < 2 || isDate(word) || strings.ContainsAny(word, "0123456789/@\\") {
			continue
		}
		sum := crc32.ChecksumIEEE([]byte(word))
		kind = append(kind, byte('a'+sum%26), byte('a'+sum/26%26), byte('a'+sum/676%26))
		if len(kind) == cap(kind) {
			break
		}
	}
	return Kind(kind)
}

func isDate(word string) bool {
	return len(word) == 3 && strings.Contains("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun", word)
}

// Resembles reports whether two kinds differ in one word at most, which is then
// taken for a name. The first word, which often names the exception, must agree.
func (k Kind) Resembles(other Kind) bool {
	if len(k) != len(other) || len(k) < 3*wordLength || k[:wordLength] != other[:wordLength] {
		return k == other
	}
	differences := 0
	for i := 0; i+wordLength <= len(k); i += wordLength {
		if k[i:i+wordLength] != other[i:i+wordLength] {
			differences++
		}
	}
	return differences <= 1
}
