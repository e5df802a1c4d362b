package dropin

import (
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
)

func FuzzJSONBecomesValidTOML(f *testing.F) {
	f.Add(`{"role": {"web": {"trial": 1.5, "requires": ["a", "b"], "probe": {"a.b": {"type": "exec", "command": "a\n\"b\"\u0000"}}}}}`)
	f.Add(`{"agent": {"labels": {"": null}}, "a": [{"b": 1e3}, [true]]}`)
	f.Fuzz(func(t *testing.T, input string) {
		d, err := Read([]byte(input), "a comment")
		if err != nil || !strings.HasPrefix(input, `{"`) {
			return
		}
		if _, err := toml.Decode(d.TOML(), new(map[string]any)); err != nil {
			t.Errorf("%v, in:\n%s", err, d.TOML())
		}
	})
}
