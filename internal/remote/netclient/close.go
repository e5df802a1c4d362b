package netclient

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// prepareToClose decides how a TCP connection ends.
//
// An ordinary end is the only one that HAProxy does not log as an abort, but it
// holds a port in TIME_WAIT for a minute. So only a share of the machine's ports
// is spent on that, and connections beyond it end with a reset.
func prepareToClose(fd int, answered bool) {
	// Where a sandbox lacks these options, probes work all the same.
	switch {
	case ordinaryEnds.take(time.Now()):
		// Unread data, such as TLS's last alert, would turn the end into a reset.
		var rest [512]byte
		_, _ = syscall.Read(fd, rest[:])
	case answered:
		_ = syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	default: // a server that waits for a request sees an orderly end before the reset
		_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_LINGER2, -1)
	}
}

// ordinaryEnds is the whole process's, as the ports are.
var ordinaryEnds portBudget

// portBudget grants a sixteenth of the local ports each minute: 1,764 on Linux's defaults.
type portBudget struct {
	mu    sync.Mutex
	until time.Time
	left  int
}

func (b *portBudget) take(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.After(b.until) {
		first, last := 32768, 60999
		setting, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
		_, _ = fmt.Sscan(string(setting), &first, &last) // on failure the defaults stand
		b.until, b.left = now.Add(time.Minute), (last-first+1)/16
	}
	b.left--
	return b.left >= 0
}
