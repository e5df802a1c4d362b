package drain

import (
	"context"
	"iter"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/readiness"
)

// Network is the real [Peers].
type Network struct {
	Client *readiness.Client
	Role   string
}

// Ask implements [Peers].
func (n Network) Ask(ctx context.Context, addresses []string, limit time.Duration) iter.Seq2[int, Answer] {
	return func(yield func(int, Answer) bool) {
		var asking sync.WaitGroup
		defer asking.Wait()
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		answers, arrived := make([]Answer, len(addresses)), make(chan int, len(addresses))
		for i, address := range addresses {
			asking.Go(func() {
				a := n.Client.Ask(ctx, address, n.Role)
				answers[i] = Answer{Statement: a.Statement, Evidence: a.Evidence, Err: a.Err}
				arrived <- i
			})
		}
		for range addresses {
			if i := <-arrived; !yield(i, answers[i]) {
				return
			}
		}
	}
}

// SystemClock is the real [Clock].
type SystemClock struct{}

// Now implements [Clock].
func (SystemClock) Now() time.Time { return time.Now() }

// Random implements [Clock].
func (SystemClock) Random(limit time.Duration) time.Duration { return rand.N(limit) }

// Sleep implements [Clock].
func (SystemClock) Sleep(ctx context.Context, d time.Duration) { sleep.For(ctx, d) }
