package publish_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

// deaf is a Sender that ignores its context, and hangs in each method until told.
type deaf struct {
	*receiver
	hang    map[string]bool
	release chan struct{}
	calls   atomic.Int32 // at present
}

func newDeaf(r *receiver, method string) (*deaf, *report.Report) {
	d := &deaf{receiver: r, hang: map[string]bool{method: true}, release: make(chan struct{})}
	edited := r.report("deaf")
	edited.Sender = d
	return d, edited
}

func (d *deaf) enter(method string) (leave func()) {
	d.calls.Add(1)
	if d.hang[method] {
		<-d.release
	}
	return func() { d.calls.Add(-1) }
}

func (d *deaf) Send(_ context.Context, messages []report.Message) error {
	defer d.enter("Send")()
	return d.receiver.Send(context.Background(), messages)
}

func (d *deaf) Sweep(context.Context, func(string) bool) ([]string, error) {
	defer d.enter("Sweep")()
	return nil, nil
}

func (d *deaf) Close() { d.enter("Close")() }

func TestAStuckCallIsBehindAndNeverOverwritesANewerStatement(t *testing.T) {
	for _, method := range []string{"Send", "Sweep"} {
		bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
			d, edited := newDeaf(r, method)
			n.Apply([]*report.Report{edited})
			time.Sleep(12 * time.Second)
			if s := n.Status()[0]; !s.Behind || !strings.Contains(s.Error, "no answer within 10s") || !strings.Contains(n.Log(), "no answer within") {
				t.Errorf("%s: got %+v and\n%s", method, s, n.Log())
			}
			n.Set("web", failed)
			// Not even a report that is removed for long, and comes back, may pass it.
			n.Apply(nil)
			time.Sleep(time.Hour)
			n.Apply([]*report.Report{edited})
			time.Sleep(time.Hour)
			if d.calls.Load() != 1 || !n.Status()[0].Behind {
				t.Errorf("%s: %d calls at once, and %+v", method, d.calls.Load(), n.Status())
			}
			close(d.release)
			r.expect(t, "web", failed)
			if s := n.Status()[0]; s.Behind {
				t.Errorf("%s: afterwards %+v", method, s)
			}
		})
	}
}

func TestAStuckCallDoesNotHangAStop(t *testing.T) {
	for _, method := range []string{"Send", "Sweep", "Close"} {
		bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
			d, edited := newDeaf(r, method)
			defer close(d.release)
			n.Apply([]*report.Report{edited})
			synctest.Wait()
			start := time.Now()
			n.Stop(time.Minute, "web")
			left := strings.Contains(n.Log(), "left_ready:1 ") && strings.Contains(n.Log(), "such_as:[web]")
			if time.Since(start) > 6*time.Second || d.calls.Load() != 1 || left != (method != "Close") {
				t.Errorf("%s: it took %s, with %d calls at once:\n%s", method, time.Since(start), d.calls.Load(), n.Log())
			}
		})
	}
}

func TestAFormerDestinationThatHangsIsBehind(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(time.Hour, nil)
		for _, reports := range [][]*report.Report{{(&receiver{name: "b"}).report("r")}, nil} {
			n.Apply(reports)
			time.Sleep(2 * time.Second)
			if all := n.Status(); len(all) != 1 || !all[0].Behind || !strings.Contains(all[0].Error, "former destination") {
				t.Errorf("got %+v", all)
			}
		}
	})
}

// ordered fails the test if one role's deliveries overlap, or too many do.
type ordered struct {
	*receiver
	t       *testing.T
	sending sync.Map
	calls   atomic.Int32
}

func (o *ordered) Send(ctx context.Context, messages []report.Message) error {
	role := messages[0].Statement.Role
	if _, twice := o.sending.LoadOrStore(role, true); twice || o.calls.Add(1) > 16 {
		o.t.Errorf("%s is sent twice at once, or beside 16 others", role)
	}
	defer o.calls.Add(-1)
	defer o.sending.Delete(role)
	return o.receiver.Send(ctx, messages)
}

func TestManyRolesAndASlowReceiver(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		const roles = 400 // 25 rounds of 16
		parallel := r.report("parallel")
		parallel.Parallel, parallel.Sender = 16, &ordered{receiver: r, t: t}
		n.Apply([]*report.Report{parallel})
		setAll := func(state readiness.State) {
			for i := range roles {
				n.Set(fmt.Sprint("r", i), state)
			}
		}
		setAll(ready)
		synctest.Wait()
		r.behave(100*time.Millisecond, nil)

		setAll(ready) // changes that take nothing back
		time.Sleep(50 * time.Millisecond)
		n.Set("web", failed)
		time.Sleep(151 * time.Millisecond)
		r.expect(t, "web", failed)
		if s := n.Status()[0]; s.Behind {
			t.Errorf("after a moment: %+v", s)
		}

		setAll(pending)
		time.Sleep(1500 * time.Millisecond)
		if s := n.Status()[0]; !s.Behind || !strings.Contains(s.Error, "not yet delivered") {
			t.Errorf("while it lacks changes: %+v", s)
		}
		time.Sleep(1200 * time.Millisecond)
		for i := range roles {
			r.expect(t, fmt.Sprint("r", i), pending)
		}
		if s := n.Status()[0]; s.Behind {
			t.Errorf("afterwards: %+v", s)
		}
	})
}

type blockedWriter chan struct{}

func (w blockedWriter) Write(p []byte) (int, error) {
	<-w
	return len(p), nil
}

func TestABlockedLogHoldsUpNoCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := make(blockedWriter)
		defer close(log)
		p := publish.New(zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(log), zap.DebugLevel)))
		p.Apply([]*report.Report{(&receiver{name: "a"}).report("r")})
		p.Update("web", func(time.Duration, bool) (*readiness.Statement, []byte, error) { return nil, nil, context.Canceled })
		synctest.Wait()
		if s := p.Status()[0]; !s.Behind {
			t.Errorf("got %+v", s)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		p.Close(ctx)
	})
}
