package probe

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/traffic/compare"
	"github.com/readyd/readyd/internal/traffic/compare/gather"
	"github.com/readyd/readyd/readiness"
)

// compareProbe passes when nothing about a release is worse than about the last good one.
type compareProbe struct {
	host    *Host
	secrets *config.Masker
	service gather.Service
	// deployment is that of the present run, for a subject's cmdline.
	deployment string
	// restsAfter is how long after its last run a trial is taken to have been given up.
	restsAfter time.Duration

	mu    sync.Mutex
	trial *comparison
	idle  *time.Timer
	// checks is how many requests came each second while the role was out of its pool.
	checks float64
}

// comparison is one span's.
type comparison struct {
	compare.Trial
	span  uint64
	began time.Time
	watch *gather.Watch
	// last is the result of the latest look, which stands until nextLook.
	last     Result
	nextLook time.Time
}

func compareHelp() config.Help {
	return config.Help{
		About: "Nothing got worse than under the last good release, in what the role's `service` and `process` probes name. It judges in the role's `trial`.",
		Example: `services = ["nginx", "shop-report.timer"]
ignore = ["cpu"]

[role.shop]
trial = "1m"`,
		Keys: map[string]string{
			"services":  "Further units, patterns of units, and timers to compare.",
			"processes": "Further programs to compare, by name, as on a host without systemd.",
			"logs":      "Further logs, or patterns for them, that no process holds open.",
			"ignore":    "Signals that are never judged: `restart`, `listeners`, `crashes`, `errors`, `requests`, `work`, `growth`, `cpu` or `host`.",
		},
	}
}

func newCompare(k *Keys) Checker {
	k.RetrySlowly()
	k.Declare(Traits{RunsBeforeTrial: true})
	refuseEmpty(k, "services", "processes", "logs")
	p := &compareProbe{host: k.host, secrets: k.probe.secrets, restsAfter: time.Minute + 2*k.probe.Interval}
	p.service = gather.Service{Logs: k.Paths("logs"), Ignore: k.Strings("ignore"), Bus: k.host.systemd, Processes: k.host.processes}
	p.readSubjects(k)
	for _, pattern := range p.service.Logs {
		if _, malformed := filepath.Match(pattern, ""); malformed != nil {
			k.Errorf("logs", `logs holds %q; write a file, or a pattern such as "/var/log/shop/*.log"`, text.Cut(pattern, 80))
		}
	}
	for _, signal := range p.service.Ignore {
		if !slices.Contains(readiness.Signals(), signal) {
			k.Errorf("ignore", "ignore holds %q, which is no signal; %s", text.Cut(signal, 60), text.Suggest(signal, readiness.Signals()))
		}
	}
	if !slices.ContainsFunc(readiness.Signals(), func(signal string) bool { return !slices.Contains(p.service.Ignore, signal) }) {
		k.Errorf("ignore", "ignore holds every signal, so the probe could never fail; remove the probe")
	}
	if k.probe.negate {
		k.Errorf("negate", "negate has no meaning for a comparison; remove it")
	}
	return p
}

func (p *compareProbe) Prepare(ctx context.Context, in Input) (string, error) {
	p.deployment = in.Deployment
	var noted compare.Release
	var err error
	if in.Before == "" {
		noted, err = p.service.Note(ctx, in.Deployment, in.BeganAt)
	} else {
		noted, err = p.service.Outline(ctx, in.Deployment)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "", errors.New("noting the release before took longer than the probe's timeout")
	} else if err != nil {
		return "", err
	}
	return noted.Encode()
}

func (p *compareProbe) Check(ctx context.Context, in Input) Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deployment = in.Deployment
	onTrial := in.Span.Stage == OnTrial || in.Span.Stage == TrialOver
	learns := in.Span.Stage == Starting && in.OutOfPool
	if c := p.trial; c != nil && (c.span != in.Span.ID || !c.began.Equal(in.BeganAt) || !onTrial && !learns) {
		p.endTrial()
	}
	if in.Span.Stage == Starting && in.Broken {
		return p.lastWords(ctx, in)
	}
	if !onTrial && !learns {
		return Pass()
	}
	if p.trial == nil {
		if err := p.startTrial(in); err != nil {
			return Unknown("%v", err)
		}
	}
	p.idle.Reset(p.restsAfter)
	if learns {
		p.learnChecks(ctx)
		return Pass()
	}
	return p.trial.look(ctx, in.Span.Stage == TrialOver)
}

// earlierReleases returns the last good release, and what ran just before the change.
func earlierReleases(in Input) (before, atStart compare.Release, err error) {
	if before, err = compare.Decode(in.Before); err == nil {
		atStart, err = compare.Decode(cmp.Or(in.AtStart, in.Before))
	}
	return before, atStart, err
}

// lastWords shows why a release may not be coming up.
func (p *compareProbe) lastWords(ctx context.Context, in Input) Result {
	before, atStart, err := earlierReleases(in)
	if err != nil {
		return Unknown("%v", err)
	}
	words := gather.LastWords(ctx, &before, atStart.Taken, p.secrets.Mask)
	if words == "" {
		return Pass()
	}
	r := NotYet("the service has logged errors")
	r.Output = words
	return r
}

func (p *compareProbe) startTrial(in Input) (err error) {
	c := &comparison{span: in.Span.ID, began: in.BeganAt}
	c.Accept, c.Ignore, c.Checks = in.Accept, p.service.Ignore, p.checks
	if c.Before, c.AtStart, err = earlierReleases(in); err != nil {
		return err
	}
	c.watch = p.service.Watch(in.Deployment, in.BeganAt, &c.Before, &c.AtStart)
	// A role that has failed or is held runs this probe no more, and its logs must not stay open.
	p.trial, p.idle = c, time.AfterFunc(p.restsAfter, p.close)
	p.host.comparisons.Store(p, nil)
	return nil
}

func (p *compareProbe) endTrial() {
	if p.trial != nil {
		p.idle.Stop()
		p.trial.watch.Close()
		p.trial = nil
		p.host.comparisons.Delete(p)
	}
}

func (p *compareProbe) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endTrial()
}

// learnChecks measures the requests that come though no user is sent here.
func (p *compareProbe) learnChecks(ctx context.Context) {
	const shortest = 3 // seconds
	if p.trial.watch.Look(ctx, false) != nil {
		return
	}
	p.trial.watch.Read(func(after compare.Release) {
		p.checks = 0
		for _, program := range after.Programs {
			if log := program.Log; log.Seconds >= shortest {
				p.checks = max(p.checks, log.Users.Count/log.Seconds)
			}
		}
	})
}

// closeLook is how long into a trial every run looks, so that a gross fault ends it at once.
const closeLook = 15 * time.Second

func (c *comparison) look(ctx context.Context, over bool) Result {
	ends := over && c.Length == 0
	if c.last.Final || !ends && time.Now().Before(c.nextLook) && c.last.Outcome != "" && (!over || c.last.Outcome != readiness.Pass) {
		return c.last
	}
	started := time.Now()
	err := c.watch.Look(ctx, over)
	elapsed := c.watch.Elapsed()
	c.Elapsed = elapsed.Seconds()
	if ends && err == nil {
		c.Length = c.Elapsed
	}
	var rows []compare.Row
	c.watch.Read(func(after compare.Release) {
		trial := c.Trial
		trial.After = after
		rows = compare.Judge(&trial)
	})
	c.last = resultOf(rows, c.Length > 0, err)
	if c.last.Final {
		c.watch.Close()
	}
	// A service with very many processes or descriptors is looked at less often.
	pause := min(50*time.Since(started), 3*time.Second)
	if elapsed < closeLook {
		pause = 0
	}
	c.nextLook = started.Add(max(pause, min(elapsed-closeLook, 2*time.Second)))
	return c.last
}

// resultOf takes the error of a look that was not whole.
func resultOf(rows []compare.Row, over bool, unseen error) Result {
	var worse, unknown, waiting, details []string
	var findings []readiness.Finding
	for _, row := range rows {
		findings = append(findings, row.Finding)
		words := row.Signal + ": " + row.Cause
		switch {
		case row.Judgement == readiness.Worse:
			worse = append(worse, words)
			if row.Detail != "" {
				details = append(details, row.Signal+": "+row.Detail)
			}
		case row.Waiting:
			waiting = append(waiting, words)
		case row.Judgement == readiness.Unreadable:
			unknown = append(unknown, words)
		}
	}
	r := Pass()
	switch {
	case len(worse) > 0:
		r = Fail("worse than before: %s", strings.Join(worse, "; "))
		r.Final, r.Output = true, strings.Join(details, "\n")
	case procfs.Exhausted(unseen):
		r = Blind("%v", unseen)
	case unseen != nil: // the logs are followed all the while, so the next look misses nothing
		r = NotYet("%v", unseen)
	case len(unknown) > 0 && over:
		r = Blind("%s", strings.Join(unknown, "; "))
	case len(unknown)+len(waiting) > 0:
		// A blind result would put off the trial's end, at which the other signals are judged.
		r = NotYet("%s", strings.Join(append(unknown, waiting...), "; "))
	}
	r.Findings = findings
	return r
}
