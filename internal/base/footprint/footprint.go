// Package footprint keeps the agent small, since it runs on every host for good.
package footprint

import (
	"os"
	"runtime/debug"
	"time"
)

const reviewEvery = 2 * time.Second

// Tighten runs the process on one processor and collects its garbage early, except
// while it is busy. GOMAXPROCS and GOGC in the environment each override their part.
func Tighten() {
	if os.Getenv("GOMAXPROCS") == "" {
		running.manage()
	}
	collect := os.Getenv("GOGC") == ""
	if collect {
		tightenCollector()
	}
	go func() {
		var garbage sweeper
		for used := cpuTime(); ; {
			time.Sleep(reviewEvery)
			before := used
			used = cpuTime()
			running.review(time.Now(), float64(used-before)/float64(reviewEvery))
			if collect {
				garbage.sweep()
			}
		}
	}()
}

// Shed gives back the memory that was needed only to start or to reload, such as
// that of the parsed configuration.
func Shed() { debug.FreeOSMemory() }
