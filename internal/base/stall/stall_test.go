package stall

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAFewCallsGetStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Guard
		mount, calls := make(chan struct{}), make(chan struct{}, 100)
		read := func() (int, error) {
			calls <- struct{}{}
			<-mount
			return 7, nil
		}
		for range 10 {
			if _, err := Call(t.Context(), &g, time.Second, read); !errors.Is(err, ErrNoAnswer) {
				t.Fatalf("got %v", err)
			}
		}
		if len(calls) != maxStuck {
			t.Errorf("%d calls are stuck", len(calls))
		}
		close(mount)
		synctest.Wait()
		if n, err := Call(t.Context(), &g, time.Second, read); n != 7 || err != nil {
			t.Errorf("once the mount is back: %d, %v", n, err)
		}
	})
}
