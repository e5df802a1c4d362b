package discover

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/memfile"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

const width = 80

// table is a role or a probe on its way to being printed.
type table struct {
	name  string
	about string
	keys  []key
	// off says why the table is only a comment.
	off string
}

type key struct {
	name  string
	value any
	about string
	// extra marks a key that the probe is worth having without.
	extra bool
	// off says why the key is only a comment.
	off string
}

// raw is a value that is TOML already. It never holds text from the host.
type raw string

func set(name string, value any) key { return key{name: name, value: value} }

func extra(name string, value any, about string) key {
	return key{name: name, value: value, about: about, extra: true}
}

func (k key) String() string {
	if value, ok := k.value.(raw); ok {
		return k.name + " = " + string(value)
	}
	line, _ := toml.Marshal(map[string]any{k.name: k.value}) // strings, numbers and lists of them cannot fail
	if s, ok := k.value.(string); ok && strings.Contains(s, `\`) && !strings.Contains(s, "'") && text.Line(s, len(s)) == s {
		return k.name + " = '" + s + "'" // a regexp reads better so
	}
	return strings.ToValidUTF8(strings.TrimSpace(string(line)), "?")
}

// write prints t under a heading such as "role.shop".
func (t table) write(out *strings.Builder, heading string) {
	prefix := ""
	comment(out, t.about)
	if t.off != "" {
		comment(out, t.off)
		prefix = "#"
	}
	fmt.Fprintf(out, "%s[%s]\n", prefix, heading)
	for _, k := range t.keys {
		line := prefix + k.String()
		if k.off != "" && t.off == "" {
			comment(out, k.off)
			line = "#" + line
		}
		if aligned := fmt.Sprintf("%-23s # %s", line, k.about); k.about != "" && len(aligned) <= width {
			line = aligned
		} else {
			comment(out, k.about)
		}
		out.WriteString(line + "\n")
	}
}

// comment wraps words, in which no character can end the comment.
func comment(out *strings.Builder, words string) {
	line := "#"
	for word := range strings.FieldsSeq(text.Line(words, 1000)) {
		if len(line)+1+len(word) > width && line != "#" {
			out.WriteString(line + "\n")
			line = "#"
		}
		line += " " + word
	}
	if line != "#" {
		out.WriteString(line + "\n")
	}
}

// prove turns a probe into a comment if it does not pass now, or only those
// of its extra keys that are the reason. It returns each cause.
func (w *writer) prove(ctx context.Context, t *table) (causes []string) {
	if t.off != "" || w.try(ctx, t.keys) == "" {
		return nil
	}
	needed := slices.DeleteFunc(slices.Clone(t.keys), func(k key) bool { return k.extra })
	if cause := w.try(ctx, needed); cause != "" {
		t.off = "Off, since it does not pass now: " + cause
		return []string{cause}
	}
	for i, k := range t.keys {
		if !k.extra {
			continue
		}
		if cause := w.try(ctx, append(slices.Clone(needed), k)); cause != "" {
			t.keys[i].off, causes = "Off, since it does not pass now: "+cause, append(causes, cause)
		}
	}
	return causes
}

// try runs a probe once, from the very text that is printed, and returns why it does not pass, or "".
func (w *writer) try(ctx context.Context, keys []key) string {
	var source strings.Builder
	// A role cannot consist of a start probe.
	table{keys: slices.DeleteFunc(slices.Clone(keys), func(k key) bool { return k.name == "phase" })}.write(&source, "role.r.probe.p")
	file, err := memfile.New([]byte(source.String()))
	if err != nil {
		return "readyd cannot try it: " + err.Error()
	}
	defer file.Close()
	var p *probe.Probe
	_, err = config.Load(file.Name(), func(c *config.Config) {
		for _, role := range c.Roles {
			p = probe.Builtin().New(role.Probes[0], w.host)
		}
	})
	if err != nil {
		return regexp.MustCompile(`/proc/self/fd/[\d:]+ (\[role\.r\S*\] )?`).ReplaceAllString(err.Error(), "")
	}
	if r := p.Run(ctx, probe.Input{}); r.Outcome != readiness.Pass {
		return r.Cause
	}
	return ""
}
