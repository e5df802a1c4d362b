// Package systemd asks systemd about units over D-Bus, and hears when they change.
// It only reads.
package systemd

import (
	"context"
	"os"
	"sync"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
)

const (
	// reconnectEvery is how often a lost connection is looked for between runs.
	reconnectEvery = 2 * time.Second
	// stuckAfter is how long a call may outlast its run.
	stuckAfter = 5 * time.Second
)

// Bus is the connection to systemd that all service probes share. The
// first run to need it opens it.
type Bus struct {
	// life ends with the Host.
	life     context.Context
	stop     func()
	listener sync.WaitGroup
	updates  chan *sd.PropertiesUpdate
	overflow chan error

	// turn guards session. Unlike a mutex, it can be given up on.
	turn    chan struct{}
	session *session

	mu      sync.Mutex
	watches map[*watch]struct{}
}

// session is one connection, from opening to loss.
type session struct {
	conn *sd.Conn
	ctx  context.Context
	end  func()
}

// Booted makes the same test as sd_booted(3).
func Booted() bool {
	_, err := os.Stat("/run/systemd/system/")
	return err == nil
}

// NewBus returns a Bus, which the caller must close. It connects to nothing yet.
func NewBus() *Bus {
	life, stop := context.WithCancel(context.Background())
	return &Bus{life: life, stop: stop, turn: make(chan struct{}, 1), watches: map[*watch]struct{}{}}
}

// Close ends the connection, and waits for its goroutine.
func (b *Bus) Close() {
	b.stop()
	b.listener.Wait()
}

// Read calls look, whose findings count only if Read returns nil. After a lost
// connection it calls look again, on a new one. The subject is the unit or pattern
// that errors name, and whose watches follow the units that look reads.
func (b *Bus) Read(ctx context.Context, subject string, look func(*Query)) error {
	for retried := false; ; retried = true {
		s, err := b.connect(ctx)
		if err != nil {
			return explain(ctx, "cannot reach systemd over D-Bus", err)
		}
		q := NewQuery(ctx, s.conn)
		// A call that waits for its answer ends with ctx, which leaves the other
		// probes' calls alone. Only closing ends a write to a bus that has stopped reading.
		deadline, _ := ctx.Deadline()
		stuck := time.AfterFunc(max(time.Until(deadline), 0)+stuckAfter, s.end)
		look(q)
		stuck.Stop()
		if q.err == nil {
			b.follow(subject, q.seen)
			return nil
		}
		if !isRefusal(q.err) && ctx.Err() == nil {
			s.end()
		}
		if retried || isRefusal(q.err) || ctx.Err() != nil {
			return explain(ctx, "cannot ask systemd about "+subject, q.err)
		}
	}
}

func (b *Bus) connect(ctx context.Context) (*session, error) {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s := b.session; s != nil {
		if s.ctx.Err() == nil && s.conn.Connected() {
			return s, nil
		}
		s.end()
	}
	// The connection outlives this run, unless the run ends while it is being opened.
	life, end := context.WithCancel(b.life)
	defer context.AfterFunc(ctx, end)()
	conn, err := open(life)
	if err != nil {
		end()
		return nil, err
	}
	// Signals only save time, so probes go on without them if they are denied.
	if err := conn.Subscribe(); err != nil && !isRefusal(err) {
		end()
		return nil, err
	}
	s := &session{conn, life, end}
	if b.session == nil {
		b.updates, b.overflow = make(chan *sd.PropertiesUpdate, 256), make(chan error, 256)
		b.listener.Go(func() { b.listen(b.life, s) })
	}
	conn.SetPropertiesSubscriber(b.updates, b.overflow)
	b.session = s
	return s, nil
}

func open(life context.Context) (*sd.Conn, error) {
	if hasOwnAddress() {
		return sd.NewSystemConnectionContext(life)
	}
	return sd.NewWithContext(life) // as root, this falls back to systemd's own socket
}

func hasOwnAddress() bool { return os.Getenv("DBUS_SYSTEM_BUS_ADDRESS") != "" }
