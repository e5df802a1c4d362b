package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/readyd/readyd/internal/neterr"
)

// systemdBus is the connection to systemd that all service probes share. The
// first run to need it opens it, and so does the first run after it is lost.
type systemdBus struct {
	// turn is held while connecting. Unlike a mutex, it can be given up on.
	turn      chan struct{}
	session   *busSession
	listeners sync.WaitGroup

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
	return &systemdBus{turn: make(chan struct{}, 1), watches: map[*unitWatch]struct{}{}}
}

func (b *systemdBus) close() {
	b.turn <- struct{}{}
	defer func() { <-b.turn }()
	if b.session != nil {
		b.session.end()
	}
	b.listeners.Wait()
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
		// Only closing the connection ends a write to a bus that has stopped reading.
		stop := context.AfterFunc(ctx, s.end)
		look(u)
		stop()
		if u.err == nil {
			b.noteID(name, u.Name)
			return nil
		}
		if !isRefusal(u.err) {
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
	life, end := context.WithCancel(context.Background())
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
	updates, overflow := make(chan *systemd.PropertiesUpdate, 256), make(chan error, 256)
	conn.SetPropertiesSubscriber(updates, overflow)
	b.listeners.Go(func() {
		defer conn.Close()
		b.listen(life, updates, overflow)
	})
	// Signals only save time, so probes go on without them if they are denied.
	if err := conn.Subscribe(); err != nil && !isRefusal(err) {
		end()
		return nil, err
	}
	b.session = &busSession{conn, life, end}
	return b.session, nil
}

func (b *systemdBus) listen(ctx context.Context, updates <-chan *systemd.PropertiesUpdate, overflow <-chan error) {
	for {
		select {
		case update := <-updates:
			// Merely asking about an unloaded unit makes systemd signal, so only news counts.
			state := fmt.Sprint(update.Changed["ActiveState"], update.Changed["SubState"], update.Changed["InvocationID"])
			b.wake(func(w *unitWatch) (news bool) {
				if w.id == update.UnitName {
					news, w.state = w.state != state, state
				}
				return news
			})
		case <-overflow:
			b.wake(func(*unitWatch) bool { return true })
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
	if e, ok := errors.AsType[dbus.Error](err); ok {
		return e.Name
	}
	switch {
	case errors.Is(err, errUnitName):
		return err.Error()
	case ctx.Err() != nil:
		return neterr.Explain(ctx.Err())
	case errors.Is(err, dbus.ErrClosed):
		return "the connection was lost"
	}
	return neterr.Explain(err)
}

// unit reads one unit during one run. After an error it returns zero values,
// and keeps that error.
//
// It asks for properties one by one: asking for all makes systemd read the disk,
// and send hundreds.
type unit struct {
	systemd.UnitStatus
	ctx   context.Context
	conn  *systemd.Conn
	asked string
	err   error
}

// refresh reads UnitStatus.
func (u *unit) refresh() {
	if u.err != nil {
		return
	}
	var list []systemd.UnitStatus
	if list, u.err = u.conn.ListUnitsByNamesContext(u.ctx, []string{u.asked}); len(list) == 1 {
		u.UnitStatus = list[0]
	} else if u.err == nil {
		u.err = errUnitName
	}
}

func (u *unit) invocation() []byte { return property[[]byte](u, "Unit", "InvocationID") }

// triggers returns nothing from an old systemd that does not tell.
func (u *unit) triggers() []string {
	scratch := *u
	return property[[]string](&scratch, "Unit", "TriggeredBy")
}

func property[T any](u *unit, kind, name string) (value T) {
	if u.err != nil {
		return value
	}
	var p *systemd.Property
	if p, u.err = u.conn.GetUnitTypePropertyContext(u.ctx, u.asked, kind, name); u.err == nil {
		u.err = p.Value.Store(&value)
	}
	return value
}
