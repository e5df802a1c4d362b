package main

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestAMissingDefaultConfigurationSaysWhatToWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "readyd")
	err := configError(newValidate(new(app)), path, errors.New("cannot be read"))
	if exit, ok := errors.AsType[*exitError](err); !ok || exit.code != exitUsage || !strings.Contains(err.Error(), "write "+path+"/readyd.toml") {
		t.Errorf("got %v", err)
	}
}

func TestTheJSONInTheHelpOfConfigInstallIsAccepted(t *testing.T) {
	root := newRoot()
	install, _, err := root.Find([]string{"config", "install"})
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile(`echo '(.*)'`).FindStringSubmatch(install.Example)
	if example == nil {
		t.Fatalf("there is no JSON in %s", install.Example)
	}
	var out strings.Builder
	root.SetIn(strings.NewReader(example[1]))
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs([]string{"config", "install", "db", "--no-reload", "--config", t.TempDir()})
	if err := root.Execute(); err != nil {
		t.Errorf("%v: %s", err, &out)
	}
}
