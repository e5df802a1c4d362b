package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"go.yaml.in/yaml/v3"

	"github.com/readyd/readyd/agent"
	"github.com/readyd/readyd/internal/testkit/standin"
)

// eachBlock calls try with each of the manual's blocks of code in a language.
func eachBlock(t *testing.T, language string, try func(page, block string)) {
	t.Helper()
	for _, page := range append(manualPages(t), "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
			try(page, string(block[1]))
		}
	}
}

func TestEveryConfigurationInTheManualLoads(t *testing.T) {
	tried := 0
	eachBlock(t, "toml", func(page, block string) {
		// Heat fills in its inputs before the text is a configuration.
		if !strings.Contains(block, "${input.") {
			tried++
			expectToLoad(t, page, block)
		}
	})
	if tried == 0 {
		t.Error("the manual shows no configuration")
	}
}

func TestEveryRoleInTheManualsYAMLLoads(t *testing.T) {
	type table = map[string]any
	tried := 0
	eachBlock(t, "yaml", func(page, block string) {
		var parsed any
		block = regexp.MustCompile(`\{\{.*?\}\}`).ReplaceAllString(block, "jinja")
		if err := yaml.Unmarshal([]byte(block), &parsed); err != nil {
			t.Errorf("%s: %v\n%s", page, err, block)
		}
		top, _ := parsed.(table)
		config, _ := top["readyd_config"].(table) // Ansible's
		if pillar, isSalt := top["readyd"].(table); isSalt {
			config, _ = pillar["config"].(table)
		}
		if roles, isPuppet := top["readyd::roles"].(table); isPuppet {
			for _, role := range roles {
				role.(table)["probe"] = role.(table)["probes"]
				delete(role.(table), "probes")
			}
			config = table{"role": roles}
		}
		if config == nil {
			return
		}
		tried++
		text, err := toml.Marshal(config)
		if err != nil {
			t.Fatal(err)
		}
		expectToLoad(t, page, string(text))
	})
	if tried < 3 {
		t.Errorf("only %d blocks declare a role; each of Puppet, Salt and Ansible has one", tried)
	}
}

func expectToLoad(t *testing.T, page, block string) {
	t.Helper()
	cfg, err := agent.Validate(agent.Options{Config: standin.Save(t, []byte(withItsFiles(t, withItsRoles(block))))})
	if err != nil || len(cfg.Warnings) > 0 {
		t.Errorf("%s has a configuration that is refused or warned of: %v\n%s", page, err, block)
	}
}

// withItsRoles gives each role the probe that a mere part of one lacks.
func withItsRoles(block string) string {
	for _, role := range regexp.MustCompile(`(?m)^\[role\.([\w-]+)`).FindAllStringSubmatch(block, -1) {
		if filler := "\n[role." + role[1] + ".probe.filler]\ntype = 'mark'\n"; !strings.Contains(block, filler) {
			block += filler
		}
	}
	return block
}

// withItsFiles puts real files in place of the secrets, keys and certificates that a block names.
func withItsFiles(t *testing.T, block string) string {
	t.Helper()
	host := standin.NewCA(t, "ca").Issue(t, "db1")
	secret := standin.Save(t, []byte(strings.Repeat("s", 32)))
	for key, path := range map[string]string{"file": secret, "key": host.KeyFile, "cert": host.File, "certificate": host.File, "ca": host.File} {
		block = regexp.MustCompile(`\b`+key+` = "/etc/[^"]*"`).ReplaceAllLiteralString(block, key+` = "`+path+`"`)
	}
	return block
}
