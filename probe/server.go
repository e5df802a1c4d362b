package probe

import (
	"context"
	"errors"
	"syscall"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// server is the handle of the keys address, tls, user and password. Its Password
// and TLS are those of the present run.
type server struct{ netclient.Access }

func (k *Keys) server(o netclient.Options) *server {
	s := &server{netclient.Access{Server: netclient.ReadServer(k.Table, o)}}
	k.Declare(Traits{Address: s.Address})
	if !s.NeedsUnlock() {
		return s
	}
	k.beforeRun(func(string) (err error) {
		s.Access, err = s.Unlock()
		return err
	})
	return s
}

// failure is the result for an error of a dial, or of the connection.
func (s *server) failure(ctx context.Context, err error) Result {
	return networkFailure(ctx, s.Address, err)
}

func networkFailure(ctx context.Context, label string, err error) Result {
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	worded := &netclient.Error{Address: label, Err: err}
	switch errno, isErrno := errors.AsType[syscall.Errno](err); {
	case netclient.Refused(err):
		return No("%v", worded)
	case errno == syscall.EACCES || errno == syscall.EPERM:
		return Unknown("%v", worded) // the trouble is on this side
	case isErrno || ctx.Err() != nil:
		return Fail("%v", worded)
	}
	r := Fail("%v", worded)
	r.Output = err.Error()
	return r
}
