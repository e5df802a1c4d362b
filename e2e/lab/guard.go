//go:build e2e || bench || soak

package lab

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// guard starts a shell that runs script once its input closes: when trigger is
// called, or when this process dies, however it dies. A parent-death signal
// would not do, since it misses grandchildren and servers that change user.
//
// The script finds file, if there is one, on descriptor 3. trigger returns when
// the script has ended.
func guard(script string, file *os.File, args ...string) (trigger func(), err error) {
	cmd := exec.Command("sh", append([]string{"-c", "read -r _; " + script, "readyd-lab-guard"}, args...)...)
	// Its own group keeps it out of the way of Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if file != nil {
		cmd.ExtraFiles = []*os.File{file}
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		input.Close()
		_ = cmd.Wait() // it fails where nothing was left to end
	}), nil
}
