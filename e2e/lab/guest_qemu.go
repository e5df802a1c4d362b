//go:build e2e || bench || soak

package lab

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

var errGuestPortTaken = errors.New("QEMU could not bind the port for SSH")

// guestMachine is one QEMU process.
type guestMachine struct {
	address    string // forwards to the guest's sshd
	consoleLog string
	cmd        *exec.Cmd
	stderr     bytes.Buffer
	exited     chan struct{}
}

// startGuestMachine boots the image, and keeps the console and all disk writes in dir.
func startGuestMachine(image guestImage, dir string) (*guestMachine, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()
	m := &guestMachine{
		address:    free.Addr().String(),
		consoleLog: filepath.Join(dir, "console.log"),
		exited:     make(chan struct{}),
	}
	escape := strings.NewReplacer(",", ",,").Replace
	// Emulation needs no /dev/kvm, so a test behaves alike wherever it runs.
	m.cmd = exec.Command("qemu-system-x86_64",
		"-accel", "tcg", "-smp", "2", "-m", "1536", "-nodefaults", "-display", "none",
		"-kernel", image.file("vmlinuz"), "-initrd", image.file("initrd"),
		"-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off no_timer_check nosoftlockup cryptomgr.notests",
		"-drive", "if=virtio,format=raw,snapshot=on,file="+escape(image.file("root.img")),
		"-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:"+m.address+"-:22",
		"-device", "virtio-rng-pci",
		"-serial", "file:"+m.consoleLog)
	m.cmd.Env = append(os.Environ(), "TMPDIR="+dir)
	m.cmd.Stderr = &m.stderr
	// QEMU dies with the test even when that is killed or times out.
	m.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	started := make(chan error)
	go func() {
		defer close(m.exited)
		// The kernel sends that signal when the parent thread ends, so keep the thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := m.cmd.Start()
		started <- err
		if err == nil {
			_ = m.cmd.Wait() // failure reports it
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return m, nil
}

// failure says why QEMU ended. Call it once exited is closed.
func (m *guestMachine) failure() error {
	if strings.Contains(m.stderr.String(), "Could not set up host forwarding") {
		return errGuestPortTaken
	}
	return fmt.Errorf("QEMU ended: %v\n%s%s", m.cmd.ProcessState, &m.stderr, m.console())
}

// console returns the end of what the guest's kernel has printed.
func (m *guestMachine) console() string {
	log, _ := os.ReadFile(m.consoleLog)
	return string(log[max(0, len(log)-4096):])
}

func (m *guestMachine) kill() {
	_ = m.cmd.Process.Kill() // it may have ended already
	<-m.exited
}
