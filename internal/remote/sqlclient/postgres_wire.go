package sqlclient

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/remote/netclient"
)

var errNotPostgres = errors.New("not the PostgreSQL protocol")

// dialPostgres starts TLS itself, since the driver would look for certificates in ~/.postgresql.
func dialPostgres(ctx context.Context, a netclient.Access) (*postgresWire, error) {
	conn, err := connectPostgres(ctx, a)
	if err != nil {
		return nil, err
	}
	secured := conn
	if a.TLS != nil {
		if secured, err = startTLS(conn, a); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return &postgresWire{Conn: secured, reader: bufio.NewReader(secured), server: a.Server}, nil
}

func connectPostgres(ctx context.Context, a netclient.Access) (net.Conn, error) {
	if a.Network != "unix" {
		return a.Connect(ctx)
	}
	if info, err := os.Stat(a.Address); err == nil && info.IsDir() { // as psql's --host takes it
		a.Endpoint = netclient.Unix(filepath.Join(a.Address, ".s.PGSQL.5432"))
	}
	// Peer authentication admits only the system account of the role's name.
	if a.Password == "" && os.Geteuid() == 0 {
		if account, err := user.Lookup(a.User); err == nil {
			uid, _ := strconv.Atoi(account.Uid)
			defer actAs(uid)()
		}
	}
	return a.Connect(ctx)
}

// actAs changes the effective user of this goroutine's thread alone, if root may.
func actAs(uid int) (undo func()) {
	setEffective := func(uid int) bool {
		const keep = ^uintptr(0)
		_, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, keep, uintptr(uid), keep)
		return errno == 0
	}
	runtime.LockOSThread()
	if os.Getuid() != 0 || !setEffective(uid) {
		return runtime.UnlockOSThread
	}
	return func() {
		if setEffective(0) { // otherwise the thread ends with the goroutine
			runtime.UnlockOSThread()
		}
	}
}

func startTLS(conn net.Conn, a netclient.Access) (net.Conn, error) {
	const request = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	if _, err := io.WriteString(conn, request); err != nil {
		return nil, err
	}
	var answer [1]byte
	switch _, err := io.ReadFull(conn, answer[:]); {
	case err != nil:
		return nil, err
	case answer[0] == 'N':
		return nil, refusal(a.Server, noTLS)
	case answer[0] != 'S':
		return nil, errNotPostgres
	}
	client := tls.Client(conn, a.TLS)
	return client, client.Handshake()
}

// postgresWire is the driver's connection, and its dialler. It checks the length of
// each message, as the driver allocates whatever that claims: 1.3 GiB for "HTTP/".
type postgresWire struct {
	net.Conn
	reader *bufio.Reader
	server netclient.Server
	left   int // of the present message
	// broken is the first error, which the driver does not pass on.
	broken error
}

func (w *postgresWire) Dial(_, _ string) (net.Conn, error) { return w, nil }

func (w *postgresWire) DialTimeout(_, _ string, _ time.Duration) (net.Conn, error) { return w, nil }

func (w *postgresWire) Read(p []byte) (n int, err error) {
	if w.left == 0 {
		w.left, err = w.nextLength()
	}
	if err == nil {
		n, err = w.reader.Read(p[:min(len(p), w.left)])
		w.left -= n
	}
	w.broken = cmp.Or(w.broken, err)
	return n, err
}

func (w *postgresWire) nextLength() (int, error) {
	header, err := w.reader.Peek(5)
	if err != nil {
		return 0, err
	}
	switch length := binary.BigEndian.Uint32(header[1:]); {
	case length > netclient.MaxReply && header[0] == 'D':
		return 0, netclient.ErrTooLong
	case length > netclient.MaxReply || length < 4:
		return 0, errNotPostgres
	case header[0] == 'R' && !w.server.MaySendPassword() && w.asksForPasswordInClear():
		return 0, refusal(w.server, "the server asks for the password in clear; set tls, or write tls = false to allow that")
	default:
		return 1 + int(length), nil
	}
}

func (w *postgresWire) asksForPasswordInClear() bool {
	const cleartextPassword = 3
	request, err := w.reader.Peek(9)
	return err == nil && binary.BigEndian.Uint32(request[5:]) == cleartextPassword
}
