package footprint

import (
	"slices"
	"testing"
)

func TestOnlyUnchangedFilePagesAreDropped(t *testing.T) {
	got := cleanMappings(`00400000-00906000 r-xp 00000000 fe:00 1234   /usr/bin/readyd
Rss:                4824 kB
Anonymous:             0 kB
VmFlags: rd ex mr mw me sd
00906000-00e19000 r--p 00506000 fe:00 1234   /usr/bin/readyd
Anonymous:            12 kB
00e19000-00e79000 rw-p 00a19000 fe:00 1234   /usr/bin/readyd
Anonymous:             0 kB
7ffd1000-7ffd3000 r-xp 00000000 00:00 0      [vdso]
Anonymous:             0 kB
`)
	if want := []mapping{{0x400000, 0x906000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
