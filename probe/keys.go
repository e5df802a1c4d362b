package probe

import (
	"cmp"
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/readyd/readyd/config"
)

// Keys hands a type the keys of one probe. The methods of [config.Table] read
// values that never change. Those of Keys return handles, which the runner brings
// up to date before each run: it reads secrets and replaces ${deployment}. If it
// cannot, the run is unknown, and the type is not called.
type Keys struct {
	*config.Table
	host  *Host
	probe *Probe
}

// Declare adds to what the agent knows of the probe.
func (k *Keys) Declare(t Traits) {
	all := &k.probe.Traits
	all.Address = cmp.Or(t.Address, all.Address)
	all.Script, all.Root, all.TakesMark = all.Script || t.Script, all.Root || t.Root, all.TakesMark || t.TakesMark
	all.RunsBeforeTrial = all.RunsBeforeTrial || t.RunsBeforeTrial
}

// RetrySlowly says that a run is too heavy to repeat ten times a second. The
// default of retry becomes 1 s.
func (k *Keys) RetrySlowly() { k.probe.Retry = time.Second }

// Text reads text in which ${deployment} stands for the id.
func (k *Keys) Text(key string) *Text {
	k.Expands(key)
	return k.template(k.String(key, ""))
}

// PathText is Text for a file's name, which it makes absolute.
func (k *Keys) PathText(key string) *Text {
	k.Expands(key)
	path := k.Path(key)
	k.confineID(path)
	return k.template(path)
}

// confineID makes a run unknown if the id would turn the path of a file or URL into
// that of another, such as its folder, which would pass for any release.
func (k *Keys) confineID(path string) {
	if !usesDeployment(path) {
		return
	}
	k.beforeRun(func(id string) error {
		if path == deploymentVariable && id != "/" {
			id = strings.TrimPrefix(id, "/") // the id is the whole path
		}
		for part := range strings.SplitSeq(id, "/") {
			// Java's servers drop what follows a semicolon.
			part, _, _ = strings.Cut(part, ";")
			if id != "" && (part == "" || part == "." || part == "..") {
				return errors.New("the deployment id has ., .. or a stray / in it, which would lead to another path than was meant")
			}
		}
		return nil
	})
}

// refuseNegatedGlob is for a path that is taken as it is written. No file has a
// pattern for its name, so under negate the probe could never fail.
func refuseNegatedGlob(k *Keys, key string) {
	if k.probe.negate && strings.ContainsAny(k.String(key, ""), "*?[") {
		k.Errorf(key, "%s is one exact name, so under negate a pattern would always pass; name the file, or use an exec probe", key)
	}
}

// message is Text for what a probe sends, which may be a secret. See [config.Secret.Message].
func (k *Keys) message(key string) *Text {
	k.Expands(key)
	secret := k.Secret(key)
	if !secret.IsSet() {
		return &noText
	}
	if k.IsText(key) {
		if written, _ := secret.Value(); meansBytes(written) {
			k.Errorf(key, `%s is text, so each of \x80 to \xff goes out as two bytes; for raw bytes use a file, or tcp's send_hex`, key)
		}
	}
	return k.secretTemplate(secret.Message)
}

// Password reads a secret in which nothing is replaced.
func (k *Keys) Password(key string) *Text {
	secret := k.Secret(key)
	if !secret.IsSet() {
		return &noText
	}
	t, read := &Text{}, secret.Value
	k.beforeRun(func(string) (err error) {
		t.value, err = read()
		return err
	})
	return t
}

// Pattern reads a regexp in which ${deployment} stands for the id as literal
// text, and as a whole version. It returns nil if the key is not set.
func (k *Keys) Pattern(key string) *Pattern {
	k.Expands(key)
	source := k.String(key, "")
	if !k.Has(key) {
		return nil
	}
	k.Require(key) // an empty regexp matches anything
	return k.pattern(key, source)
}

// patterns is [Keys.Pattern] for a key that may hold a list.
func (k *Keys) patterns(key string) (all []*Pattern) {
	if k.Written(key) != "" {
		return []*Pattern{k.Pattern(key)}
	}
	k.Expands(key)
	refuseEmpty(k, key)
	for _, source := range k.Strings(key) {
		if source == "" && !k.IsText(key) {
			k.Errorf(key, "%s holds an empty regexp, which matches anything; remove it", key)
		}
		all = append(all, k.pattern(key, source))
	}
	return all
}

// beforeRun has the runner call resolve with the deployment's id, or "", before each run.
func (k *Keys) beforeRun(resolve func(deployment string) error) {
	*k.probe.handles = append(*k.probe.handles, resolve)
}

// meansBytes reports whether text seems to have been written with escapes such as
// \x80, which TOML has since turned into characters. An é among letters does not.
func meansBytes(s string) bool {
	isHigh := func(r rune) bool { return 0x80 <= r && r <= 0xff }
	isBinary := func(r rune) bool {
		return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) || r == 0xfe || r == 0xff
	}
	isWord := func(r rune) bool { return r < 0x80 && unicode.IsLetter(r) }
	return strings.ContainsFunc(s, isHigh) && (strings.ContainsFunc(s, isBinary) || !strings.ContainsFunc(s, isWord))
}

// refuseEmpty is for keys that may be left out, but are a mistake when empty,
// as a template leaves them whose variable is unset.
func refuseEmpty(t *Keys, keys ...string) {
	for _, key := range keys {
		if t.Has(key) {
			t.Require(key)
		}
	}
}
