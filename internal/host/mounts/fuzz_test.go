package mounts

import (
	"strings"
	"testing"
)

func FuzzMountTable(f *testing.F) {
	f.Add("1 1 8:1 / / rw - ext4 /dev/a rw\n2 1 0:2 / /srv/a\\040b ro - nfs4 n:/ rw\n3 2 0:3 / /srv rw - tmpfs t rw\n")
	f.Add("1 2 8:1 / /a rw - ext4 a rw\n2 1 8:1 / /a/b rw - ext4 a rw\n")
	f.Fuzz(func(t *testing.T, content string) {
		table, err := parse(strings.NewReader(content))
		if err == nil && len(table) > strings.Count(content, " - ") {
			t.Errorf("more mounts than lines: %+v", table)
		}
	})
}
