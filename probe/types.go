package probe

import (
	"time"

	"github.com/readyd/readyd/config"
)

type kind struct {
	build   func(*config.Table, *Host) checker
	timeout time.Duration // 0 for the usual default
}

// types lists every probe type.
func types() map[string]kind {
	return map[string]kind{
		"exec":    {build: newExec, timeout: 10 * time.Second},
		"http":    {build: newHTTP},
		"process": {build: newProcess},
		"service": {build: newService},
		"tcp":     {build: newTCP},
		"mark":    {build: newMark},
		"quorum":  {build: newQuorum},
		"peers":   {build: newPeers},
	}
}
