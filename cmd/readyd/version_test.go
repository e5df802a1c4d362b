package main

import (
	"os"
	"strings"
	"testing"
)

func TestVersionRepeatsTheFile(t *testing.T) {
	file, err := os.ReadFile("../../VERSION")
	if want := strings.TrimSpace(string(file)); err != nil || version != want {
		t.Errorf("version.go says %s, and VERSION %s: %v", version, want, err)
	}
}
