package reference

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/report"
)

func TestEveryKeyHasASentence(t *testing.T) {
	for _, topic := range Topics() {
		for _, key := range topic.Keys {
			if !strings.HasSuffix(key.Meaning, ".") {
				t.Errorf("%s: the key %s has no sentence", topic.Name, key.Name)
			}
		}
	}
}

func TestEverySentenceHasAKey(t *testing.T) {
	helps := map[string]config.Help{
		"role": config.RoleHelp(), "role drain": drain.Help(), "agent": config.AgentHelp(), "tls": config.TLSHelp(),
		"probe": probe.CommonHelp(), "report": report.CommonHelp(),
	}
	for name, kind := range probe.Builtin() {
		helps["probe "+name] = kind.Help()
	}
	for name, kind := range report.Builtin() {
		helps["report "+name] = kind.Help()
	}
	shared := probe.SharedHelp().Keys
	for _, topic := range Topics() {
		for name := range helps[topic.Name].Keys {
			if !slices.ContainsFunc(topic.Keys, func(key Key) bool { return key.Name == name }) {
				t.Errorf("%s describes %s, which it does not read", topic.Name, name)
			}
		}
		for _, key := range topic.Keys {
			delete(shared, key.Name)
		}
	}
	if len(shared) > 0 {
		t.Errorf("no type reads %v", shared)
	}
}

func TestEveryExampleIsValid(t *testing.T) {
	const otherProbe = "\n[role.shop.probe.other]\ntype = 'mark'\n"
	for _, topic := range Topics() {
		content := topic.Example + otherProbe
		if topic.Name == "tls" {
			content = "[" + probeTable + "]\ntype = 'tcp'\naddress = 'db1:443'\n" + content
		}
		path := filepath.Join(t.TempDir(), "readyd.toml")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := config.Load(path, new(reader).bind); err != nil {
			t.Errorf("%s: %v", topic.Name, err)
		}
	}
}
