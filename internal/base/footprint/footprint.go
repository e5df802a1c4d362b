// Package footprint sets up the Go runtime for a process that runs for good.
package footprint

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
)

const reviewEvery = 2 * time.Second

// KeepSmall collects garbage early, and runs a calm process on one processor, until stop is called.
// GOMAXPROCS and GOGC in the environment each override their part.
func KeepSmall() (stop func()) {
	if os.Getenv("GOMAXPROCS") == "" {
		running.manage()
	}
	if os.Getenv("GOGC") == "" {
		heap.manage()
	}
	ctx, cancel := context.WithCancel(context.Background())
	var reviewing sync.WaitGroup
	reviewing.Go(func() {
		for sleep.For(ctx, reviewEvery) {
			running.review(time.Now(), cpuTime())
			heap.review()
		}
	})
	return func() {
		cancel()
		reviewing.Wait()
	}
}
