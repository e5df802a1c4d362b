package discover

import (
	"cmp"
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
	// untried marks a probe that only judges in a deployment.
	untried bool
}

type key struct {
	name  string
	value any
	about string
	// extra marks a key that the probe is worth having without.
	extra bool
	// off says why the key is only a comment.
	off string
	// with is a key that means nothing without this one, or nil.
	with *key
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
	comment(out, t.about)
	comment(out, t.off)
	fmt.Fprintf(out, "%s[%s]\n", t.prefix(), heading)
	t.writeKeys(out)
}

func (t table) prefix() string {
	if t.off != "" {
		return "#"
	}
	return ""
}

func (t table) writeKeys(out *strings.Builder) {
	for _, k := range t.keys {
		line := t.prefix() + k.String()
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
		if k.with != nil {
			beside := table{off: cmp.Or(t.off, k.off), keys: []key{*k.with}}
			beside.writeKeys(out)
		}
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
	if t.off != "" || t.untried || w.try(ctx, t.keys) == "" {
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
		cause := w.try(ctx, append(slices.Clone(needed), k))
		if cause == "" {
			continue
		}
		causes = append(causes, cause)
		if passing := w.passingItems(ctx, needed, k); len(passing) > 0 {
			t.keys[i].value, t.keys[i].about = passing, "Part of this is left out, since it does not pass now: "+cause
		} else {
			t.keys[i].off = "Off, since it does not pass now: " + cause
		}
	}
	return causes
}

// passingItems returns those of a key's files with which the probe passes.
func (w *writer) passingItems(ctx context.Context, needed []key, k key) []string {
	items, _ := k.value.([]string)
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		k.value = []string{item}
		return w.try(ctx, append(slices.Clone(needed), k)) != ""
	})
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
