package config

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	masked = "[secret]"
	// leastSecret is the least length of a secret that is no password, so that AUTH = 1 hides no digit.
	leastSecret = 4
	// leastPrivate is the least length of other private text, such as a URL in env.
	leastPrivate = 12
)

var secretName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)pass|pwd|secret|token|key|auth|cookie|credential|signature`)
})

// Masker hides the secrets of one configuration: those written in it, and what its
// files and variables held when they were last read.
type Masker struct {
	mu     sync.Mutex
	byName map[string]string
	// userOf has each table's user, which Basic authentication encodes together with its password.
	userOf map[string]string
	// forms lists each way to spell a secret, longest first. It is nil after a change.
	forms    []string
	replacer *strings.Replacer
}

func newMasker() *Masker { return &Masker{byName: map[string]string{}, userOf: map[string]string{}} }

// keep notes the value of a key, such as role.web.probe.p.env.TOKEN.
func (m *Masker) keep(name, value string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName[name] == value {
		return
	}
	m.byName[name], m.forms = value, nil
}

// isSecret tells a secret from the plain settings that env, headers and send also hold.
func isSecret(key, value string, isWritten bool) bool {
	switch {
	case key == "password":
		return value != ""
	case !isWritten || secretName().MatchString(key):
		return len(value) >= leastSecret
	}
	header, isHeader := strings.CutPrefix(strings.ToLower(key), "headers.")
	isPlain := key == "env.PATH" || isHeader && slices.Contains([]string{"host", "accept", "content-type", "user-agent"}, header)
	return len(value) >= leastPrivate && !isPlain
}

// spellings returns the forms in which a program may print a secret, or a part of it.
func spellings(secret string) []string {
	quoted, _ := json.Marshal(secret)
	forms := []string{secret, url.QueryEscape(secret), url.PathEscape(secret), string(quoted[1 : len(quoted)-1])}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= leastPrivate {
			forms = append(forms, line)
		}
	}
	if token, ok := strings.CutPrefix(secret, "Bearer "); ok && len(token) >= leastSecret {
		forms = append(forms, token)
	}
	return forms
}

// Mask replaces each secret in text. It may be called from any goroutine.
func (m *Masker) Mask(text string) string {
	if text == "" {
		return ""
	}
	m.mu.Lock()
	if m.forms == nil {
		m.listForms()
	}
	forms, replacer := m.forms, m.replacer
	m.mu.Unlock()
	text = replacer.Replace(text)
	// Output is cut at a limit, which may fall within a secret.
	const cutAt = 4 << 10
	if len(text) < cutAt/2 {
		return text
	}
	for _, form := range forms {
		for length := len(form) - 1; length >= leastSecret; length-- {
			if rest, isCut := strings.CutSuffix(text, form[:length]); isCut {
				return rest + masked
			}
		}
	}
	return text
}

// Reveals reports whether text holds a secret whose key says that it is one, as
// "password" and "env.API_TOKEN" do. Other values of env may well be a version.
func (m *Masker) Reveals(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, secret := range m.byName {
		holds := text == secret || len(secret) >= leastPrivate && strings.Contains(text, secret)
		if holds && secretName().MatchString(name[strings.LastIndexByte(name, '.'):]) {
			return true
		}
	}
	return false
}

func (m *Masker) listForms() {
	unique := map[string]bool{}
	for name, secret := range m.byName {
		for _, form := range spellings(secret) {
			unique[form] = true
		}
		if table, isPassword := strings.CutSuffix(name, ".password"); isPassword {
			unique[base64.StdEncoding.EncodeToString([]byte(m.userOf[table]+":"+secret))] = true
		}
	}
	m.forms = slices.AppendSeq([]string{}, maps.Keys(unique))
	slices.SortFunc(m.forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range m.forms {
		pairs = append(pairs, form, masked)
	}
	m.replacer = strings.NewReplacer(pairs...)
}

// Masker returns the Masker of the whole configuration.
func (t *Table) Masker() *Masker { return t.found.secrets }
