//go:build e2e || bench || soak

package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var errGuestPortTaken = errors.New("QEMU could not bind the port for SSH")

// Hardening, self-tests and idle drivers only take an emulated processor's time.
// With fixed addresses, QEMU finds more of the code that it has translated before.
const guestKernelOptions = "root=/dev/vda rw console=ttyS0 quiet no_timer_check nosoftlockup cryptomgr.notests " +
	"mitigations=off init_on_alloc=0 audit=0 nokaslr norandmaps 8250.nr_uarts=1 net.ifnames=0 " +
	"modprobe.blacklist=ata_piix,ata_generic,kvm_amd,button,evdev,serio_raw"

// Emulation needs no /dev/kvm, so a test behaves alike wherever it runs.
// On a busy host, two emulated processors spend much of their time waiting for
// each other. One, with priority over the other tests, keeps a steady speed.
const guestHardware = "-accel tcg -smp 1 -m 1536 -nodefaults -display none -device virtio-rng-pci"

// guestMachine is one QEMU process.
type guestMachine struct {
	*Process
	address    string // forwards to the guest's sshd
	consoleLog string
	monitor    io.Writer
}

// startGuestMachine runs QEMU in folder, with the image's kernel and the options given.
func startGuestMachine(t testing.TB, image guestImage, folder string, options ...string) *guestMachine {
	t.Helper()
	scratch := Dir(t)
	m := &guestMachine{address: FreeAddress(t), consoleLog: filepath.Join(scratch, "console.log")}
	cmd := exec.Command("nice", "-n", "-5", "qemu-system-x86_64",
		"-kernel", image.file("vmlinuz"), "-initrd", image.file("initrd"), "-append", guestKernelOptions,
		"-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:"+m.address+"-:22",
		"-serial", "file:"+m.consoleLog, "-monitor", "stdio")
	cmd.Args = slices.Concat(cmd.Args, strings.Fields(guestHardware), options)
	cmd.Dir = folder
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch)
	var err error
	m.monitor, err = cmd.StdinPipe()
	must(t, err)
	m.Process = Start(t, cmd)
	return m
}

// failure says why QEMU ended.
func (m *guestMachine) failure() error {
	if strings.Contains(m.Output(), "Could not set up host forwarding") {
		return errGuestPortTaken
	}
	return fmt.Errorf("QEMU ended:\n%s%s", m.Output(), m.console())
}

// console returns the end of what the guest's kernel has printed.
func (m *guestMachine) console() string {
	log, _ := os.ReadFile(m.consoleLog)
	return string(log[max(0, len(log)-4096):])
}
