package probe

import (
	"sync"

	"github.com/readyd/readyd/internal/host/filedates"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
)

// Host holds what the probes of one machine share. It connects to nothing until
// a probe needs it.
type Host struct {
	buffers   replyPool
	files     filedates.Dates
	logs      openLogs
	requests  ownRequests
	systemd   *systemd.Bus
	processes *procs.Table
	deaths    procs.Deaths
	daemons   roleDaemons
	// comparisons is the set of the compare probes that have logs open.
	comparisons sync.Map
}

// NewHost returns a Host, which the caller must close.
func NewHost() *Host { return &Host{systemd: systemd.NewBus(), processes: procs.NewTable()} }

// Close ends the Host's connections and waits for its goroutines.
func (h *Host) Close() {
	h.logs.close()
	for p := range h.comparisons.Range {
		p.(*compareProbe).close()
	}
	h.systemd.Close()
	h.deaths.Close()
}
