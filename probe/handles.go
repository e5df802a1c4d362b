package probe

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const deploymentVariable = "${deployment}"

var errNoDeployment = errors.New("it uses ${deployment}, and no deployment has begun")

func usesDeployment(s string) bool { return strings.Contains(s, deploymentVariable) }

func withDeployment(s, id string) string { return strings.ReplaceAll(s, deploymentVariable, id) }

// Text is a key's value, as of the present run.
type Text struct{ value string }

// noText serves all probes for the keys that they leave out.
var noText Text

// Value returns the text, or "" if the key is not set. It is for Check and Prepare to call.
func (t *Text) Value() string { return t.value }

// template is for text that has been read from a key which [config.Table.Expands] names.
func (k *Keys) template(source string) *Text {
	return k.escapedTemplate(source, func(id string) string { return id })
}

// escapedTemplate is template for a place where the id must be escaped.
func (k *Keys) escapedTemplate(source string, escape func(id string) string) *Text {
	if source == "" {
		return &noText
	}
	t := &Text{source}
	if usesDeployment(source) {
		k.beforeRun(func(id string) error {
			if id == "" {
				return errNoDeployment
			}
			t.value = withDeployment(source, escape(id))
			return nil
		})
	}
	return t
}

// requireDeployment makes each run before the first begin unknown.
func (k *Keys) requireDeployment() {
	k.beforeRun(func(id string) error {
		if id == "" {
			return errNoDeployment
		}
		return nil
	})
}

func (k *Keys) secretTemplate(read func() (string, error)) *Text {
	t := &Text{}
	k.beforeRun(func(id string) error {
		source, err := read()
		if err == nil && id == "" && usesDeployment(source) {
			return errNoDeployment
		}
		t.value = withDeployment(source, id)
		return err
	})
	return t
}

// Pattern is a key's regexp, as of the present run.
type Pattern struct {
	source     string
	deployment string // the one that compiled is for
	// compiled finds all that the pattern does, and also an id within a longer
	// version. It may rule a text out, but only Match may rule one in.
	compiled  *regexp.Regexp
	whole     *wholeID // nil without ${deployment}
	endsLines bool     // it has (?m) and $
}

// pattern is to Pattern as template is to Text.
func (k *Keys) pattern(key, source string) *Pattern {
	p := &Pattern{source: source}
	if strings.Contains(source, "\b") {
		k.Errorf(key, `%s holds a backspace, which is what \b means in double quotes; write the regexp in single quotes`, key)
	}
	p.endsLines = strings.Contains(withDeployment(source, ""), "$") && regexp.MustCompile(`\(\?[isU]*m`).MatchString(source)
	if err := p.compile("ID"); err != nil {
		k.Errorf(key, `%s is not a valid regexp: %s; put \ before a character that is meant literally`,
			key, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	if usesDeployment(source) {
		if !standsAlone(source) {
			k.Errorf(key, `%s has ${deployment} inside [ ] or \Q \E, where it does not match the id; for a bracket, write \[`, key)
		}
		k.beforeRun(func(id string) error {
			if id == "" {
				return errNoDeployment
			}
			if id != p.deployment && p.compile(id) != nil {
				return fmt.Errorf("%s is not a valid regexp with this deployment id", source)
			}
			return nil
		})
	}
	return p
}

// standsAlone reports whether each ${deployment} in a regexp is where a group may be.
// In a character class, any one character of the id would match.
func standsAlone(source string) bool {
	with, err := regexp.Compile(withDeployment(source, "(a)"))
	without, other := regexp.Compile(withDeployment(source, "(?:a)"))
	return err != nil || other != nil || with.NumSubexp()-without.NumSubexp() == strings.Count(source, deploymentVariable)
}

func (p *Pattern) compile(deployment string) error {
	compiled, err := regexp.Compile(withDeployment(p.source, "(?:"+regexp.QuoteMeta(deployment)+")"))
	if err == nil && usesDeployment(p.source) {
		p.whole, err = compileWholeID(withMarkedID(p.source, deployment))
	}
	if err == nil {
		p.deployment, p.compiled = deployment, compiled
	}
	return err
}

// hasWholeID reports whether text, which compiled matches, has the id as a whole version.
func (p *Pattern) hasWholeID(text []byte) bool { return p.whole == nil || p.whole.match(text) }

func (p *Pattern) isIn(text []byte) bool { return p.compiled.Match(text) && p.hasWholeID(text) }

// MatchString is [Pattern.Match] for text that has no line end.
func (p *Pattern) MatchString(text string) bool {
	return p.compiled.MatchString(text) && p.hasWholeID([]byte(text))
}

// Match reports whether the regexp is found in text. As in most tools, $ also
// matches before a last line end. After (?m), it also matches before CRLF.
func (p *Pattern) Match(text []byte) bool {
	if p.isIn(text) {
		return true
	}
	if p.endsLines && bytes.Contains(text, []byte("\r\n")) &&
		p.isIn(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))) {
		return true
	}
	line, ended := bytes.CutSuffix(text, []byte("\n"))
	return ended && p.isIn(bytes.TrimSuffix(line, []byte("\r")))
}

// String returns the regexp in quotes, for a cause.
func (p *Pattern) String() string { return "'" + withDeployment(p.source, p.deployment) + "'" }
