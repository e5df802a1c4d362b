package stall

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStuckCallIsNotRepeatedNorBelieved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slot Slot[int32]
		var calls atomic.Int32
		mount := make(chan struct{})
		look := func() (int32, bool) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return slot.Do(ctx, func() int32 {
				n := calls.Add(1)
				<-mount
				return n
			})
		}
		for range 5 {
			if _, ok := look(); ok || calls.Load() != 1 {
				t.Fatalf("ok is %v after %d calls", ok, calls.Load())
			}
		}
		time.AfterFunc(time.Millisecond, func() { close(mount) })
		if n, ok := look(); !ok || n != 2 {
			t.Errorf("got the result of call %d, %v", n, ok)
		}
	})
}

func TestAPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if v := recover(); v != "garbled" {
			t.Errorf("recovered %v", v)
		}
	}()
	new(Slot[int]).Do(t.Context(), func() int { panic("garbled") })
}
