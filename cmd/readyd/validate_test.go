package main

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMissingDefaultConfigurationSaysWhatToWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "readyd")
	err := configError(newValidate(), path, errors.New("cannot be read"))
	if exit, ok := errors.AsType[*exitError](err); !ok || exit.code != exitUsage || !strings.Contains(err.Error(), "write "+path+"/readyd.toml") {
		t.Errorf("got %v", err)
	}
}
