//go:build e2e || bench || soak

package lab

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

// The monitor takes each command only once the one before it is done.
const guestSave = `migrate_set_parameter max-bandwidth 10G
migrate "exec:cat >memory"
info migrate
quit
`

// cachedGuestSnapshot returns a folder with the disk and the memory of a guest
// that has booted, and boots one if no test has yet.
func cachedGuestSnapshot(t testing.TB, image guestImage) string {
	t.Helper()
	qemu := Host().Run(t, "qemu-system-x86_64", "--version").Expect(t, 0).Stdout
	dir, err := cached("booted", string(image)+qemu+guestHardware+guestKernelOptions, func(dir string) error {
		t.Logf("booting a guest to save in %s, once", dir)
		Host().Run(t, "cp", "--sparse=always", image.file("root.img"), dir).Expect(t, 0)
		g := launchGuest(t, image, dir, "-drive", "if=virtio,format=raw,file=root.img")
		g.disconnect()
		if _, err := io.WriteString(g.machine.monitor, guestSave); err != nil {
			return err
		}
		r := g.machine.Wait(t)
		if r.Code != 0 || !strings.Contains(r.Stdout, "Migration status: completed") {
			return fmt.Errorf("saving the guest: %s", r)
		}
		return nil
	})
	must(t, err)
	return dir
}

// resumeGuest runs a saved guest on. Its disk writes go to a temporary file.
func resumeGuest(t testing.TB, image guestImage, snapshot string) *Guest {
	t.Helper()
	g := launchGuest(t, image, snapshot, "-drive", "if=virtio,format=raw,snapshot=on,file=root.img", "-incoming", "exec:cat memory")
	// Its clock stood still while it was saved.
	g.Run(t, "date --set "+time.Now().Format(time.RFC3339Nano))
	return g
}
