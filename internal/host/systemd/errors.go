package systemd

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/godbus/dbus/v5"
)

var errUnitName = errors.New("systemd does not accept that name; a template needs an instance after the @")

// silence is the error of a systemd that is there, and gave no answer.
type silence struct{ error }

// Silent reports whether err means that systemd gave no answer, as during a
// daemon-reexec or while the bus is down. That says nothing about any unit.
func Silent(err error) bool {
	_, ok := errors.AsType[silence](err)
	return ok
}

// isRefusal reports whether err is an answer, which a new connection would get as well.
func isRefusal(err error) bool {
	e, answered := errors.AsType[dbus.Error](err)
	name, _, _ := strings.Cut(strings.TrimPrefix(e.Name, "org.freedesktop.DBus.Error."), ".")
	switch name {
	case "NoReply", "Timeout", "TimedOut", "Disconnected", "NoServer", "ServiceUnknown", "NameHasNoOwner", "Spawn", "LimitsExceeded", "NoMemory":
		return false
	}
	// For these the bus has asked systemd to start systemd.
	return answered && !strings.HasPrefix(e.Name, "org.freedesktop.systemd1.") || errors.Is(err, errUnitName)
}

// explain words err so that it can be published.
func explain(ctx context.Context, doing string, err error) error {
	why := "the answer could not be understood"
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		why = errno.Error()
	}
	switch e, _ := errors.AsType[dbus.Error](err); {
	case errors.Is(err, errUnitName), e.Name == "org.freedesktop.DBus.Error.InvalidArgs":
		why = errUnitName.Error()
	case e.Name != "":
		why = e.Name
	case errors.Is(ctx.Err(), context.Canceled):
		why = "cancelled"
	case ctx.Err() != nil:
		why = "timed out"
	case errors.Is(err, syscall.ENOENT):
		why = "no such file or socket"
	case errors.Is(err, dbus.ErrClosed), errors.Is(err, net.ErrClosed), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		why = "the connection was lost"
	}
	worded := errors.New(doing + ": " + why)
	if isRefusal(err) || !Booted() && !hasOwnAddress() {
		return worded
	}
	return silence{worded}
}

// isMissing reports whether err means that there is no such property.
func isMissing(err error) bool {
	e, _ := errors.AsType[dbus.Error](err)
	return isRefusal(err) && e.Name != "org.freedesktop.DBus.Error.AccessDenied"
}
