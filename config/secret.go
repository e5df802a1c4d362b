package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/files"
)

// Secret is text, or the name of a file or environment variable that holds it.
// It prints as a placeholder. The zero Secret is not set, and its value is "".
type Secret struct {
	literal, file, env string
	// A value that is read goes to the masker, under the table's path and the key.
	masker    *Masker
	path, key string
}

// IsSet reports whether the configuration gave a secret.
func (s Secret) IsSet() bool { return s.literal != "" || s.file != "" || s.env != "" }

// String hides the secret.
func (s Secret) String() string { return "[secret]" }

// GoString hides the secret.
func (s Secret) GoString() string { return s.String() }

// Value returns the secret. A file is read at each call, without its last line
// end. An empty file or variable is an error.
func (s Secret) Value() (string, error) {
	switch {
	case s.file != "":
		_, value, err := s.readFile()
		return value, err
	case s.env != "":
		if value := os.Getenv(s.env); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %s is not set", s.env)
	}
	return s.literal, nil
}

// Message is Value for something to send. A file that is not one line of text
// comes back byte for byte.
func (s Secret) Message() (string, error) {
	if s.file == "" {
		return s.Value()
	}
	data, value, err := s.readFile()
	isUTF16 := bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
	isLine := !strings.ContainsFunc(strings.TrimSuffix(text.Decode(data), "\n"), func(r rune) bool { return r < ' ' && r != '\t' })
	if isLine && (isUTF16 || utf8.Valid(data)) {
		return value, err
	}
	return string(data), nil
}

func (s Secret) readFile() (data []byte, value string, err error) {
	if data, err = files.Read(s.file, maxFileSize+1); errors.Is(err, files.ErrNotRegular) {
		return nil, "", fmt.Errorf("the secret file %s is not a regular file", s.file)
	} else if err != nil {
		return nil, "", fmt.Errorf("cannot read the secret file %s: %w", s.file, text.WithoutPath(err))
	}
	if len(data) > maxFileSize {
		return nil, "", fmt.Errorf("the secret file %s is over the limit of 1 MiB", s.file)
	}
	value = strings.TrimRight(text.Decode(data), "\n")
	if value == "" {
		err = fmt.Errorf("the secret file %s is empty", s.file)
	}
	s.remember(value)
	return data, value, err
}

func (s Secret) remember(value string) {
	// The id is published, so text that is built around it is no secret unless its name says so.
	if strings.Contains(value, "${deployment}") && !secretName().MatchString(s.key) {
		return
	}
	if isSecret(s.key, value, s.literal != "") {
		s.masker.keep(s.path+"."+s.key, value)
	}
}

// Secret reads text, { file = "…" } or { env = "…" }.
func (t *Table) Secret(key string) Secret {
	t.asks(key, "secret", nil)
	e, ok := t.get(key)
	if !ok {
		return Secret{}
	}
	return t.secret(key, key, e)
}

// Secrets reads a table whose values are secrets, such as headers. Its keys keep their case.
func (t *Table) Secrets(key string) map[string]Secret {
	t.asks(key, "table of secrets", nil)
	table, ok := t.getTable(key)
	if !ok {
		return nil
	}
	secrets := map[string]Secret{}
	for _, e := range table.members() {
		t.checkNoVariables(key, "a name", e.key)
		secrets[e.key] = t.secret(key, key+"."+e.key, e)
	}
	return secrets
}

func (t *Table) secret(key, name string, e entry) Secret {
	s := Secret{masker: t.found.secrets, path: t.path, key: name}
	literal, ok := scalarText(e.value)
	s.literal = literal
	t.checkVariables(key, literal, freeText)
	if members := e.members(); len(members) == 1 {
		source, _ := members[0].value.(string)
		t.checkNoVariables(key, "the source of a secret", source)
		switch members[0].folded() {
		case "file":
			s.file = e.at.resolve(source)
		case "env":
			s.env = source
		}
		ok = s.IsSet()
	}
	if !ok {
		t.Errorf(key, `%s must be text in quotes, { file = "PATH" } or { env = "NAME" }`, name)
	}
	s.remember(cmp.Or(s.literal, os.Getenv(s.env)))
	if name == "password" {
		s.masker.userOf[t.path] = t.Written("user")
	}
	t.public[name] = fmt.Sprintf("secret %q %q", s.file, s.env)
	t.notePrivate(name, s.literal)
	return s
}

func (t *Table) notePrivate(key, value string) {
	if t.private == nil {
		t.private = map[string]string{}
	}
	t.private[key] = fmt.Sprintf("%q", value)
}
