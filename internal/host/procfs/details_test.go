package procfs

import (
	"fmt"
	"strings"
	"testing"
)

func TestDeletedMappings(t *testing.T) {
	for line, want := range map[string]string{
		"r-xp 0 fe:00 12    /usr/lib/a b.so (deleted)": "[{/usr/lib/a b.so /map_files/400-7f01 false}]",
		"r-xp 0 fe:00 12    /tmp/jna1.so (deleted)":    "[{/tmp/jna1.so /map_files/400-7f01 true}]",
		"r-xp 0 fe:00 12    /usr/lib/a.so":             "[]",
		"r--p 0 fe:00 12    /usr/lib/locale (deleted)": "[]",
		"r-xs 0 00:01 12    /memfd:jit (deleted)":      "[]",
		"rwxs 0 00:01 12    /dev/zero (deleted)":       "[]",
	} {
		if got := fmt.Sprint(deletedMappings([]byte("0400-7f01 " + line + "\n"))); got != want {
			t.Errorf("%s gave %s", line, got)
		}
	}
}

func TestUnitOfAProcess(t *testing.T) {
	for content, want := range map[string]string{
		"0::/system.slice/system-pg.slice/pg@15.service/inner\n":              "pg@15.service",
		"0::/user.slice/user-0.slice/user@0.service/app.slice/shop.service\n": "user@0.service",
		"3:cpu:/other.service\n1:name=systemd:/system.slice/a.scope\n0::/\n":  "a.scope",
		"0::/\n": "",
	} {
		if got := parseCgroups(content).Unit(); got != want {
			t.Errorf("%q gave %q", content, got)
		}
	}
}

// FuzzMapsAndCgroups checks that no file's name is misread, and that no content panics.
func FuzzMapsAndCgroups(f *testing.F) {
	f.Add("lib/a b.so")
	f.Add("0::/a.service\n1-2 r-xp 0 0 1 x (deleted)\n")
	f.Fuzz(func(t *testing.T, text string) {
		deletedMappings([]byte(text))
		if unit := parseCgroups(text).Unit(); !strings.Contains(text, unit) {
			t.Errorf("%q gave the unit %q", text, unit)
		}
		path := "/usr/" + strings.ReplaceAll(text, "\n", `\012`) // as the kernel writes it
		if got := deletedMappings([]byte("1-2 r-xp 0 fe:00 12    " + path + " (deleted)\n")); len(got) != 1 || got[0].path != path {
			t.Errorf("%q gave %v", path, got)
		}
	})
}
