package gather

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/host/snapshot"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/internal/traffic/compare"
)

func (s *Service) hostBus() *systemd.Bus {
	if !systemd.Booted() {
		return nil
	}
	return s.Bus
}

func (s *Service) noteHost(ctx context.Context) compare.Host {
	if slices.Contains(s.Ignore, "host") {
		return compare.Host{}
	}
	taken, err := snapshot.Take(ctx, s.hostBus())
	if err != nil {
		return compare.Host{Unreadable: fmt.Sprintf("no snapshot could be taken: %v", err)}
	}
	return compare.Host{Snapshot: []byte(taken.Encode()), Size: taken.Size()}
}

// hostWatch compares the host with its snapshot now and then.
type hostWatch struct {
	looked time.Time
	// lost has when each thing that is missing was first missed.
	lost map[string]time.Time
}

// hostPause is the time between two looks, each of which asks systemd about every service.
const hostPause = 5 * time.Second

// look leaves out the losses that another signal tells of, so that accepting that one is enough.
func (h *hostWatch) look(ctx context.Context, s *Service, before, after *compare.Release, now bool) error {
	if len(before.Host.Snapshot) == 0 || !now && time.Since(h.looked) < hostPause {
		return nil
	}
	taken, err := snapshot.Decode(string(before.Host.Snapshot))
	var losses []snapshot.Loss
	if err == nil {
		losses, err = taken.Lost(ctx, s.hostBus(), nil)
	}
	if systemd.Silent(err) || err != nil && ctx.Err() != nil {
		return err
	}
	after.Host = compare.Host{Lost: map[string]float64{}}
	if err != nil {
		after.Host.Unreadable = fmt.Sprintf("it cannot be compared with its snapshot: %v", err)
	}
	earlier := h.lost
	h.looked, h.lost = time.Now(), map[string]time.Time{}
	for _, loss := range losses {
		if isOwn(loss, before) {
			continue
		}
		since, known := earlier[loss.String()]
		if !known {
			since = h.looked
		}
		h.lost[loss.String()], after.Host.Lost[loss.String()] = since, h.looked.Sub(since).Seconds()
	}
	return nil
}

func isOwn(loss snapshot.Loss, before *compare.Release) bool {
	if loss.Kind == snapshot.Listener {
		return slices.ContainsFunc(before.Programs, func(p compare.Program) bool {
			return slices.Contains(p.Listeners, loss.Address) || slices.Contains(p.Unfixed, loss.Address)
		})
	}
	return loss.Unit != "" && slices.ContainsFunc(before.Timers, func(t compare.Timer) bool { return t.Job == loss.Unit })
}
