package systemd

import (
	"context"
	"fmt"
	"path"
	"time"
)

// watch is one caller's interest in a unit or pattern.
type watch struct {
	subject string
	// states has the last signalled state of each unit that the subject stands for,
	// by the name under which systemd signals, which is never an alias.
	states map[string]string
	wake   func()
}

// Watch calls wake, until stop is called, when a unit changes that the subject
// names or that the latest [Bus.Read] of the subject looked at.
func (b *Bus) Watch(subject string, wake func()) (stop func()) {
	w := &watch{subject: subject, states: map[string]string{subject: ""}, wake: wake}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watches[w] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watches, w)
	}
}

func (b *Bus) follow(subject string, units []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for w := range b.watches {
		if w.subject == subject {
			states := make(map[string]string, len(units))
			for _, unit := range units {
				states[unit] = w.states[unit]
			}
			w.states = states
		}
	}
}

// isNews notes a unit's state. Merely asking about an unloaded unit makes systemd
// signal, so a state that is already known does not count.
func (w *watch) isNews(unit, state string) bool {
	was, followed := w.states[unit]
	if matches, _ := path.Match(w.subject, unit); !followed && !matches {
		return false
	}
	w.states[unit] = state
	return was != state
}

// listen wakes the watches whose unit has changed, and all of them if signals may have been lost.
func (b *Bus) listen(ctx context.Context, heard *session) {
	all := func(*watch) bool { return true }
	ticker := time.NewTicker(reconnectEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			attempt, cancel := context.WithTimeout(ctx, 5*reconnectEvery)
			if s, err := b.connect(attempt); err == nil && s != heard {
				heard = s
				b.wake(all)
			}
			cancel()
		case update := <-b.updates:
			state := fmt.Sprint(update.Changed["ActiveState"], update.Changed["SubState"], update.Changed["InvocationID"])
			b.wake(func(w *watch) bool { return w.isNews(update.UnitName, state) })
		case <-b.overflow: // its error is always "the channel is full"
			b.wake(all)
		case <-ctx.Done():
			return
		}
	}
}

// wake calls the chosen watches without the lock, as they take their owner's.
func (b *Bus) wake(chosen func(*watch) bool) {
	var wakes []func()
	b.mu.Lock()
	for w := range b.watches {
		if chosen(w) {
			wakes = append(wakes, w.wake)
		}
	}
	b.mu.Unlock()
	for _, wake := range wakes {
		wake()
	}
}
