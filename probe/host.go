package probe

// Host holds what the probes of one machine share. It connects to nothing until
// a probe needs it.
type Host struct {
	buffers replyPool
	files   fileDates
	logs    openLogs
	systemd *systemdBus
}

// NewHost returns a Host, which the caller must close.
func NewHost() *Host { return &Host{systemd: newSystemdBus()} }

// Close ends the Host's connections and waits for its goroutines.
func (h *Host) Close() {
	h.logs.close()
	h.systemd.close()
}
