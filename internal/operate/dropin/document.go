package dropin

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/readyd/readyd/internal/base/text"
)

// MaxInput is the size past which Read refuses a document: that of a configuration file.
const MaxInput = 1 << 20

// Document is the text of a drop-in, and what in it must not be shown.
type Document struct {
	toml        string
	secrets     []string
	secretLines map[int]string // the setting on each line that holds a secret
}

// Read takes TOML, which is kept as it is, or a JSON object with the same tables.
// A comment, if there is one, becomes the first line.
func Read(input []byte, comment string) (*Document, error) {
	if len(input) > MaxInput {
		return nil, errors.New("the input is over the limit of 1 MiB; split it into several files")
	}
	source := text.Decode(input)
	switch trimmed := strings.TrimSpace(source); {
	case trimmed == "":
		// More likely than a wish for no checks is a command before the pipe that failed.
		return nil, errors.New("the input is empty; give TOML or JSON, or {} for a file with no settings")
	case trimmed[0] != '{':
		return &Document{toml: commentLine(comment) + source}, nil
	}
	tables, err := readJSON(source)
	if err != nil {
		return nil, err
	}
	return Write(tables, comment)
}

func commentLine(comment string) string {
	if comment == "" {
		return ""
	}
	return "# " + text.Line(comment, 200) + "\n"
}

func (d *Document) bytes() []byte {
	if d == nil {
		return nil
	}
	return append([]byte{}, d.toml...)
}

// TOML returns the text of the file, secrets included.
func (d *Document) TOML() string { return string(d.bytes()) }

// Roles returns the roles to which the document adds something.
func (d *Document) Roles() []string { return Roles(d.bytes()) }

// redact takes the secrets out of mistakes, which know the document as path. A mistake
// may quote just a part of a value, so on a secret's line all of it goes.
func (d *Document) redact(mistakes, path string) string {
	if d == nil || len(d.secretLines) == 0 {
		return mistakes
	}
	var spellings []string
	for _, secret := range slices.SortedFunc(slices.Values(d.secrets), func(a, b string) int { return len(b) - len(a) }) {
		quoted := strconv.Quote(secret)
		spellings = append(spellings, secret, "[redacted]", quoted[1:len(quoted)-1], "[redacted]", text.Line(secret, MaxInput), "[redacted]")
	}
	hide := strings.NewReplacer(spellings...)
	located := regexp.MustCompile(`^` + regexp.QuoteMeta(path) + `:(\d+): (\[[\w.-]+\] unknown key )?`)
	lines := strings.Split(mistakes, "\n")
	for i, line := range lines {
		m := located.FindStringSubmatch(line)
		if m == nil {
			lines[i] = hide.Replace(line)
			continue
		}
		number, _ := strconv.Atoi(m[1]) // too many digits are no line of ours
		if setting, secret := d.secretLines[number]; secret && m[2] == "" {
			lines[i] = fmt.Sprintf("%s%s is not valid; it holds a sensitive value, so the reason is not shown", m[0], setting)
		} else {
			lines[i] = m[0] + hide.Replace(line[len(m[0]):])
		}
	}
	return strings.Join(lines, "\n")
}

// Parse reads TOML into tables. It returns nil for text that is not TOML: validation says why.
func Parse(content []byte) map[string]any {
	var tables map[string]any
	if _, err := toml.Decode(text.Decode(content), &tables); err != nil {
		return nil
	}
	return tables
}

// Roles returns the roles to which some TOML adds something.
func Roles(content []byte) (roles []string) {
	for key, value := range Parse(content) {
		if table, ok := value.(map[string]any); ok && strings.EqualFold(key, "role") {
			roles = slices.AppendSeq(roles, maps.Keys(table))
		}
	}
	slices.Sort(roles)
	return roles
}

// compare names the settings that differ. Any value may be a secret, so it returns none.
func compare(old, content []byte) Differences {
	before, after, d := map[string]any{}, map[string]any{}, none()
	flatten(Parse(old), nil, before)
	flatten(Parse(content), nil, after)
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if earlier, ok := before[key]; !ok {
			d.Added = append(d.Added, key)
		} else if !reflect.DeepEqual(earlier, after[key]) {
			d.Changed = append(d.Changed, key)
		}
		delete(before, key)
	}
	d.Removed = append(d.Removed, slices.Sorted(maps.Keys(before))...)
	return d
}

func flatten(table map[string]any, at toml.Key, into map[string]any) {
	for name, value := range table {
		key := append(slices.Clip(at), name)
		if inner, ok := value.(map[string]any); ok && len(inner) > 0 && isTable(key) {
			flatten(inner, key, into)
		} else {
			into[key.String()] = value
		}
	}
}
