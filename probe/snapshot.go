package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/snapshot"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/readiness"
)

const (
	// snapshotJudgesFor is how long after a change a loss is blamed on it. Later,
	// stopping a service on purpose must not take a pool out of service.
	snapshotJudgesFor = time.Hour
	// snapshotSpent is the memo that replaces a snapshot which has done its work.
	snapshotSpent = "spent"
	// snapshotSignal is what --accept calls a loss.
	snapshotSignal = "host"
	maxLostShown   = 5
)

// snapshotProbe passes when all that ran before a change is there again.
type snapshotProbe struct {
	host   *Host
	ignore snapshot.Ignore
}

func snapshotHelp() config.Help {
	return config.Help{
		About:   "Every service, listener and mount that was there before the change is there again.",
		Example: `ignore = ["old-agent", 9100, "/mnt/scratch"]`,
		Keys: map[string]string{
			"ignore": "Services with their listeners, programs, ports, addresses and mount points that may go; `*` stands for any text.",
		},
	}
}

func newSnapshot(t *Keys) Checker {
	t.RetrySlowly()
	p := &snapshotProbe{t.host, slices.Clone(t.Strings("ignore"))}
	for i, item := range p.ignore {
		p.ignore[i] = path.Clean(item)
		if _, err := path.Match(item, ""); err != nil || item == "" {
			t.Errorf("ignore", `ignore holds %q; write a service, program, port, address or mount point, with * for any text`, text.Cut(item, 60))
		}
	}
	if t.probe.negate {
		t.Errorf("negate", "negate has no meaning for a snapshot; remove it")
	}
	return p
}

func (p *snapshotProbe) bus() *systemd.Bus {
	if !systemd.Booted() {
		return nil
	}
	return p.host.systemd
}

func (p *snapshotProbe) Prepare(ctx context.Context, in Input) (string, error) {
	// An earlier try at this change may have lost something already.
	if earlier := cmp.Or(in.Before, in.Prepared); earlier != "" {
		return earlier, nil
	}
	s, err := snapshot.Take(ctx, p.bus())
	if errors.Is(err, context.DeadlineExceeded) {
		return "", errors.New("the snapshot took longer than the probe's timeout")
	} else if err != nil {
		return "", fmt.Errorf("cannot take a snapshot: %w", err)
	}
	return s.Encode(), nil
}

func (p *snapshotProbe) Check(ctx context.Context, in Input) Result {
	if in.Prepared == "" && in.Span.Memo == snapshotSpent {
		return withValue(Pass(), "compared", "0")
	}
	r := p.compare(ctx, in, cmp.Or(in.Before, in.Prepared, in.Span.Memo))
	if in.Prepared != "" {
		// A reboot between drain and release is a change too, though no begin follows it.
		r.Memo = in.Prepared
	}
	return r
}

func (p *snapshotProbe) compare(ctx context.Context, in Input, stored string) Result {
	if stored == "" {
		return Unknown("there is no snapshot to compare with; run readyd prepare %s before the change", in.Role)
	}
	before, err := snapshot.Decode(stored)
	if err != nil {
		return Unknown("%v", err)
	}
	lost, err := before.Lost(ctx, p.bus(), p.ignore)
	if in.Span.Stage == Sliding && in.Prepared == "" {
		// Once the role is ready, some job that fails on every host must not take the pool out of service.
		lost = slices.DeleteFunc(lost, func(l snapshot.Loss) bool { return l.Kind == snapshot.Failed || l.Kind == snapshot.Disabled })
	}
	switch {
	case systemd.Silent(err):
		return Blind("%v", err)
	case err != nil:
		return cannotLook(ctx, "compare the host with its snapshot", err)
	case len(lost) > 0 && !slices.Contains(in.Accept, snapshotSignal):
		r := lostSince(lost)
		r.Findings = []readiness.Finding{{Signal: snapshotSignal, Judgement: readiness.Worse, Cause: r.Cause}}
		return r
	}
	r := withValue(Pass(), "compared", strconv.Itoa(before.Size()))
	if len(lost) > 0 {
		r.Findings = []readiness.Finding{{Signal: snapshotSignal, Judgement: readiness.Accepted, Cause: lostSince(lost).Cause}}
	}
	// Only a pass retires it, so that no loss is waited out.
	if in.Span.Stage == Sliding && min(time.Since(before.Taken), time.Since(in.BeganAt)) > snapshotJudgesFor {
		r.Memo = snapshotSpent
	}
	return r
}

func lostSince(losses []snapshot.Loss) Result {
	var lost []string
	for _, loss := range losses {
		lost = append(lost, loss.String())
	}
	r := Fail("lost since prepare: %s", strings.Join(lost[:min(len(lost), maxLostShown)], ", "))
	if len(lost) > maxLostShown {
		r.Cause += fmt.Sprintf(", and %d more", len(lost)-maxLostShown)
		r.Output = strings.Join(lost, "\n")
	}
	return withValue(r, "lost", strconv.Itoa(len(lost)))
}
