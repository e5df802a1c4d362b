package logline

import (
	"strconv"
	"strings"
)

// levelWithin is how far into a line its level may stand.
const levelWithin = 120

func levelNamed(lower string) (Level, bool) {
	switch lower {
	case "trace", "debug", "dbg", "info", "inf", "information", "notice", "note", "log", "detail", "hint", "statement", "context":
		return Routine, true
	case "warn", "warning", "wrn", "deprecated":
		return Warning, true
	case "error", "err", "eror", "fail", "severe", "crit", "critical", "alert", "emerg", "fatal", "ftl", "panic", "dpanic":
		return Error, true
	}
	return Routine, false
}

// levelIn returns the first level that a line names, and where that word ends, or 0.
// A word is a level by its capitals or its punctuation, so "no error" names none.
func levelIn(line string) (level Level, end int) {
	if len(line) > 6 && line[5] == ' ' && isDigit(line[1]) && isDigit(line[4]) { // glog: "E0102 15:04:05"
		if i := strings.IndexByte("IWEF", line[0]); i >= 0 {
			return min(Level(i), Error), 5
		}
	}
	for start := 0; start < min(len(line), levelWithin); start = end + 1 {
		end = start
		for end < len(line) && isLetter(line[end]) {
			end++
		}
		if end-start < 3 || end-start > len("information") || !setApart(line[:start], line[start:end], line[end:]) {
			continue
		}
		if level, ok := levelNamed(strings.ToLower(line[start:end])); ok {
			return level, end
		}
	}
	if category, _, found := strings.Cut(line, "Warning: "); found { // Python's warnings
		return Warning, len(category) + len("Warning")
	}
	return Routine, 0
}

func setApart(before, word, after string) bool {
	last, next := byte(' '), byte(' ')
	if before != "" {
		last = before[len(before)-1]
	}
	if after != "" {
		next = after[0]
	}
	switch {
	case strings.HasSuffix(before, "level="), strings.HasSuffix(before, `level="`), strings.HasSuffix(before, "lvl="):
		return true
	case last == '/' && next != ']', last == '_', last == '=', last == '?', next == '_', next == '=':
		return false
	case strings.IndexByte("[<:(", last) >= 0 && strings.IndexByte("]>)", next) >= 0, last == '\t' && next == '\t':
		return true
	case next == ':' && last == ' ':
		return !strings.HasPrefix(after, ": 0 ") && after != ": 0" && !strings.HasPrefix(after, ": <nil>")
	}
	return word == strings.ToUpper(word)
}

// soundsLikeFailure judges a line that names no level, such as those of Go's log package.
func soundsLikeFailure(lower string) bool {
	return containsAny(lower, "failed to ", " failed with ", "unable to ", "could not ", "cannot ", "can't ", "connection refused",
		"permission denied", "panic serving", "panicked at", "exception in ", "unhandled ", "uncaught ", "too many open files") ||
		followedByWord(lower, "failed: ") || followedByWord(lower, "error: ") || followedByWord(lower, "exception: ") ||
		strings.HasPrefix(lower, "error ")
}

// followedByWord leaves out counts, such as "failed: 0".
func followedByWord(lower, label string) bool {
	_, rest, _ := strings.Cut(lower, label)
	return rest != "" && !isDigit(rest[0]) && !strings.HasPrefix(rest, "<nil>") && !strings.HasPrefix(rest, "none")
}

// blamesClient is true of what servers log as errors though any stranger can cause
// it. Where the release is at fault, the answers in the access log show it.
func blamesClient(lower string) bool {
	nginxMissesFile := strings.Contains(lower, "(2: no such file") && containsAny(lower, `open() "`, `stat() "`, "is not found")
	return nginxMissesFile || containsAny(lower,
		"directory index of", "forbidden by rule", "limiting requests", "limiting connections", "client intended to send",
		"client denied by", "file does not exist: /", "primary script unknown", "not found or unable to stat",
		"ssl_do_handshake", "ssl_read() failed", "tls handshake error", "invalid http_host", "no route matches",
		"code 400, message", "code 404, message", "from client: connection reset", "to client: broken pipe", "connection to client lost")
}

// hostRefuses is true of the system's errors that mean lost work, however mildly a program reports them.
func hostRefuses(lower string) bool {
	return containsAny(lower, "read-only file system", "no space left on device", "disk quota exceeded", "too many open files", "cannot allocate memory")
}

// relaysNotice is true of PHP's lesser messages. A web server logs all that PHP tells it as an error.
func relaysNotice(lower string) bool {
	return containsAny(lower, "php deprecated:", "php notice:", "php warning:") && !containsAny(lower, "php fatal error:", "php parse error:")
}

// tellsOfCrash is true of what masters, shells and runtimes write when a process dies.
func tellsOfCrash(lower string) bool {
	if containsAny(lower, "segmentation fault", "core dumped", "sigsegv", "sigbus", "sigill", "was sent sigkill", "was sent sigabrt") {
		return true
	}
	// A code over 128 stands for a signal, which may be the master's own.
	if before, after, found := strings.Cut(lower, " exited with code "); found && containsAny(before, "worker", "child") {
		code := leadingNumber(after)
		return code > 0 && code < 128 || code == 255
	}
	before, after, found := strings.Cut(lower, " signal ")
	if !found || !containsAny(before, "exit", "terminated", "killed", "died") {
		return false
	}
	const ill, abrt, bus, fpe, kill, segv = 4, 6, 7, 8, 9, 11
	switch leadingNumber(after) {
	case ill, abrt, bus, fpe, kill, segv:
		return true
	}
	return false
}

// leadingNumber returns 0 for a text that starts with none.
func leadingNumber(text string) int {
	number, _ := strconv.Atoi(text[:len(text)-len(strings.TrimLeft(text, "0123456789"))])
	return number
}
