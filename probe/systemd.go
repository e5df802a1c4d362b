package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/readyd/readyd/internal/netclient"
)

const (
	// reconnectEvery is how often a lost connection is looked for between runs.
	reconnectEvery = 2 * time.Second
	// stuckAfter is how long a call may outlast its run.
	stuckAfter = 5 * time.Second
)

// systemdBus is the connection to systemd that all service probes share. The
// first run to need it opens it.
type systemdBus struct {
	// life ends with the Host.
	life     context.Context
	stop     func()
	listener sync.WaitGroup
	updates  chan *systemd.PropertiesUpdate
	overflow chan error

	// turn guards session. Unlike a mutex, it can be given up on.
	turn    chan struct{}
	session *busSession

	mu      sync.Mutex
	watches map[*unitWatch]struct{}
}

// busSession is one connection, from opening to loss.
type busSession struct {
	conn *systemd.Conn
	ctx  context.Context
	end  func()
}

type unitWatch struct {
	name string
	// id is the name under which systemd signals, which differs if name is an alias.
	id    string
	state string // as last signalled
	wake  func()
}

func newSystemdBus() *systemdBus {
	life, stop := context.WithCancel(context.Background())
	return &systemdBus{life: life, stop: stop, turn: make(chan struct{}, 1), watches: map[*unitWatch]struct{}{}}
}

func (b *systemdBus) close() {
	b.stop()
	b.listener.Wait()
}

// read calls look, whose findings count only if read returns nil. After a lost
// connection it calls look again, on a new one.
func (b *systemdBus) read(ctx context.Context, name string, look func(*unit)) error {
	for retried := false; ; retried = true {
		s, err := b.connect(ctx)
		if err != nil {
			return fmt.Errorf("cannot reach systemd over D-Bus: %s", explainBusError(ctx, err))
		}
		u := &unit{ctx: ctx, conn: s.conn, asked: name}
		// A call that waits for its answer ends with ctx, which leaves the other
		// probes' calls alone. Only closing ends a write to a bus that has stopped reading.
		deadline, _ := ctx.Deadline()
		stuck := time.AfterFunc(max(time.Until(deadline), 0)+stuckAfter, s.end)
		look(u)
		stuck.Stop()
		if u.err == nil {
			b.noteID(name, u.Name)
			return nil
		}
		if !isRefusal(u.err) && ctx.Err() == nil {
			s.end()
		}
		if retried || isRefusal(u.err) || ctx.Err() != nil {
			return fmt.Errorf("cannot ask systemd about %s: %s", name, explainBusError(ctx, u.err))
		}
	}
}

func (b *systemdBus) connect(ctx context.Context) (*busSession, error) {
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
	open := systemd.NewWithContext // as root, this falls back to systemd's own socket
	if os.Getenv("DBUS_SYSTEM_BUS_ADDRESS") != "" {
		open = systemd.NewSystemConnectionContext
	}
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
	s := &busSession{conn, life, end}
	if b.session == nil {
		b.updates, b.overflow = make(chan *systemd.PropertiesUpdate, 256), make(chan error, 256)
		b.listener.Go(func() { b.listen(b.life, s) })
	}
	conn.SetPropertiesSubscriber(b.updates, b.overflow)
	b.session = s
	return s, nil
}

// listen wakes the probes whose unit has changed, and all of them if signals may have been lost.
func (b *systemdBus) listen(ctx context.Context, heard *busSession) {
	all := func(*unitWatch) bool { return true }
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
			// Merely asking about an unloaded unit makes systemd signal, so only news counts.
			state := fmt.Sprint(update.Changed["ActiveState"], update.Changed["SubState"], update.Changed["InvocationID"])
			b.wake(func(w *unitWatch) (news bool) {
				if w.id == update.UnitName {
					news, w.state = w.state != state, state
				}
				return news
			})
		case <-b.overflow: // its error is always "the channel is full"
			b.wake(all)
		case <-ctx.Done():
			return
		}
	}
}

// wake calls the chosen watches without the lock, as they take their owner's.
func (b *systemdBus) wake(chosen func(*unitWatch) bool) {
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

func (b *systemdBus) watch(name string, wake func()) (stop func()) {
	w := &unitWatch{name: name, id: name, wake: wake}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watches[w] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watches, w)
	}
}

func (b *systemdBus) noteID(name, id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for w := range b.watches {
		if w.name == name {
			w.id = id
		}
	}
}

var errUnitName = errors.New("systemd does not accept that name; a template needs an instance after the @")

// isRefusal reports whether a new connection would meet the same error.
func isRefusal(err error) bool {
	e, _ := errors.AsType[dbus.Error](err)
	switch e.Name {
	case "org.freedesktop.DBus.Error.AccessDenied", "org.freedesktop.DBus.Error.InvalidArgs",
		"org.freedesktop.DBus.Error.UnknownObject", "org.freedesktop.DBus.Error.UnknownMethod",
		"org.freedesktop.DBus.Error.UnknownProperty", "org.freedesktop.DBus.Error.UnknownInterface":
		return true
	}
	return errors.Is(err, errUnitName)
}

func explainBusError(ctx context.Context, err error) string {
	e, _ := errors.AsType[dbus.Error](err)
	switch {
	case errors.Is(err, errUnitName), e.Name == "org.freedesktop.DBus.Error.InvalidArgs":
		return errUnitName.Error()
	case e.Name != "":
		return e.Name
	case ctx.Err() != nil:
		return netclient.Explain(ctx.Err())
	case errors.Is(err, dbus.ErrClosed), errors.Is(err, net.ErrClosed):
		return "the connection was lost"
	}
	return netclient.Explain(err)
}
