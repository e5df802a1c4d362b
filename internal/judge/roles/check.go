package roles

import (
	"cmp"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// maxPublishedOutput is how much of a first line publish_output adds to a cause.
const maxPublishedOutput = 200

// ProbeSpec is a configured probe.
type ProbeSpec struct {
	*probe.Probe
	Phase         config.Phase
	PublishOutput bool
	// Fingerprint changes with what the probe looks at.
	Fingerprint string
}

// Check is one probe of one role, and what it has seen. An edit of the role replaces it.
type Check struct {
	ProbeSpec
	Role *Role

	index   int // in Role.checks and Role.notes
	dropped bool
	running bool
	rush    bool // the next run is wanted at once, whatever the pace
	span    uint64

	track verdict.Track
	// shown is nil after a plain pass, which has nothing to show.
	shown *lastRun
	// restart is the latest one, until the role is ready.
	restart *restart

	started, ended verdict.Instant
	round          time.Duration
	sharers        int
	counters       Counters
}

// lastRun is what a statement shows of the latest run.
type lastRun struct {
	cause, output string
	values        map[string]string
	figure        probe.Figure
	gap           probe.Gap
	// down means that the probe looks at the service itself, and found none running.
	down bool
	// since is when a result other than a pass was first given.
	since time.Time
}

func (c *Check) last() lastRun {
	if c.shown == nil {
		return lastRun{}
	}
	return *c.shown
}

func (c *Check) setLast(last lastRun) {
	c.shown = nil
	if c.track.Result != readiness.Pass || c.track.Failures > 0 || last.cause != "" || len(last.values) > 0 || last.figure.Of != "" {
		c.shown = new(last)
	}
}

type restart struct{ cause, output string }

// Counters counts a probe's runs.
type Counters struct {
	Runs, Restarts uint64
	Total, Last    time.Duration
}

// duty is a check's part in the verdict, at one moment.
type duty uint8

const (
	counts duty = iota
	countsOnTrial
	// runsBeforeTrial counts only for a certain failure.
	runsBeforeTrial
	onlyShown
	rests
)

func (c *Check) duty() duty {
	s := &c.Role.state
	outsideTrial := c.waitsForTrial() && !s.Trial.Running || c.skipsTrial()
	switch {
	case outsideTrial && c.RunsBeforeTrial && s.Unproven() && !s.Latched && s.Reason != readiness.Held:
		return runsBeforeTrial
	case outsideTrial, c.Phase == config.Start && s.Started:
		return rests
	case c.Optional:
		return onlyShown
	case c.waitsForTrial():
		return countsOnTrial
	case c.Phase == config.Trial:
		return onlyShown
	}
	return counts
}

// TellsRestarts reports whether the check's runs show a restart of the service.
func (c *Check) TellsRestarts() bool { return c.Root || c.track.Instance != "" }

func (c *Check) skipsTrial() bool { return c.Phase == config.Trial && c.Role.state.SkipsTrial() }

func (c *Check) waitsForTrial() bool {
	return c.Phase == config.Trial && c.Role.state.OwesTrial(c.Role.policy)
}

func (c *Check) pace() verdict.Pace {
	return verdict.Pace{
		Interval: c.Interval, Retry: c.Retry, Timeout: c.Timeout, Started: c.started, Ended: c.ended, Round: c.round, Sharers: c.sharers,
	}
}

// forget drops all that the check has seen, but for the life of what it probes.
func (c *Check) forget(now verdict.Instant) {
	c.track = verdict.Track{Instance: c.track.Instance, Expires: now + c.pace().MaxAge()}
	c.shown, c.restart = nil, nil
}

// startSpan makes a check count anew, from its next run.
func (s *Set) startSpan(c *Check) {
	c.span++
	c.editNote(func(note *stored.Probe) { note.Memo = "" })
	c.forget(s.now)
	c.track.Instance = "" // a restart while it rested is no part of this trial
	c.rush = true
}

// pace says when a check should run next.
func (s *Set) pace(c *Check) {
	due := s.now
	switch duty := c.duty(); {
	case c.running || c.dropped:
		return
	case duty == rests:
		due = verdict.Never
	case !c.rush:
		due = c.Role.state.NextRun(c.Role.policy, c.pace(), &c.track, duty != onlyShown, s.now)
	}
	s.effects.Due = append(s.effects.Due, Due{c, due})
}

// Hurry asks for a run that starts after now, as soon as possible.
func (s *Set) Hurry(c *Check) {
	c.rush = true
	s.pace(c)
}

// Round hurries the checks of a role, and of all that it requires.
func (s *Set) Round(r *Role) {
	seen := map[*Role]bool{r: true}
	for queue := []*Role{r}; len(queue) > 0; queue = queue[1:] {
		for _, c := range queue[0].checks {
			s.Hurry(c)
		}
		for _, required := range queue[0].requires {
			if !seen[required] {
				seen[required], queue = true, append(queue, required)
			}
		}
	}
}

// Launch is a run that is under way.
type Launch struct {
	Input probe.Input

	started verdict.Instant
	epoch   uint64
}

// Launch starts a run, which must end in Finish. It returns false if the check should not run after all.
func (s *Set) Launch(c *Check, started verdict.Instant) (Launch, bool) {
	if c.dropped || s.stopped || c.duty() == rests {
		return Launch{}, false
	}
	c.running, c.rush = true, false
	return Launch{Input: s.input(c, started), started: started, epoch: c.Role.state.Epoch}, true
}

func (s *Set) input(c *Check, at verdict.Instant) probe.Input {
	r, note := c.Role, c.note()
	st := &r.state
	in := probe.Input{
		Role: r.Name, Deployment: st.Deployment, BeganAt: r.stats.BeganAt, Marked: st.Marked(c.Name), NodeID: s.node.ID,
		Span: probe.Span{ID: c.span, Memo: note.Memo}, LastGood: probe.Figure(note.LastGood),
		Before: note.Before, AtStart: note.AtStart, Accept: r.stats.Accepted, OutOfPool: at < r.balancedUntil && !st.Serving,
		Broken: st.Seen.Health == verdict.Broken,
	}
	if r.change.Changing || st.State != readiness.Ready {
		in.Prepared = note.Prepared
	}
	switch onTrial := c.waitsForTrial(); {
	case c.duty() == runsBeforeTrial:
		in.Span.Stage = probe.Starting
	case onTrial && at >= st.Trial.Ends:
		in.Span.Stage = probe.TrialOver
	case onTrial:
		in.Span.Stage = probe.OnTrial
	case st.EverReady || c.Phase == config.Trial:
		in.Span.Stage = probe.Sliding
	}
	return in
}

// Ending is what the scheduler knows of a finished run.
type Ending struct {
	At verdict.Instant
	// Paused means that the agent was stopped during the run.
	Paused bool
	// Cut means that the run had to make room for others, so that its result says nothing.
	Cut bool
	// Resumed is when it last came back from a long pause.
	Resumed verdict.Instant
	// Round and Sharers are those of [verdict.Pace].
	Round   time.Duration
	Sharers int
}

// Finish counts a run's result, if the run still counts, and asks for the next.
func (s *Set) Finish(c *Check, run Launch, result probe.Result, end Ending) {
	c.running = false
	if c.dropped || s.stopped {
		return
	}
	if end.Cut {
		s.Hurry(c)
		return
	}
	c.started, c.ended, c.round, c.sharers = run.started, end.At, end.Round, end.Sharers
	took := c.ended - c.started
	c.counters.Runs, c.counters.Total, c.counters.Last = c.counters.Runs+1, c.counters.Total+took, took
	if run.epoch == c.Role.state.Epoch && run.Input.Span.ID == c.span {
		passed := result.Outcome == readiness.Pass
		if end.Paused && !passed && result.Gap != probe.TooFewSamples || passed && took > c.Timeout+verdict.Slack {
			result, c.rush = probe.Blind("the agent was paused during the run"), true
		} else if st := &c.Role.state; passed && c.duty() == counts && st.Proving() && st.PassingSince < end.Resumed {
			result, c.rush = probe.Blind("the agent was paused, and time that nobody watched proves nothing"), true
		}
		s.count(c, result)
	}
	s.pace(c)
}

// Stuck counts against a check whose run does not end.
func (s *Set) Stuck(c *Check) {
	if c.running && !c.dropped && !s.stopped {
		c.started, c.ended = s.now-c.Timeout, s.now
		s.count(c, StuckResult())
	}
}

// StuckResult stands in for the result of a run that does not end.
func StuckResult() probe.Result { return probe.Unknown("the run is stuck; is a file system hung?") }

// count takes in the result of the run from c.started to c.ended.
func (s *Set) count(c *Check, result probe.Result) {
	r, old := c.Role, c.track
	var restarted bool
	c.track, restarted = old.Record(verdict.Run{
		Result: result.Outcome, Blind: result.Gap != 0, Gathering: result.Gap == probe.TooFewSamples, Final: result.Final,
		Started: c.started, Ended: c.ended, Instance: result.Instance, Age: result.Age,
	}, c.Attempts, c.pace().MaxAge())
	last, changed := c.describeRun(result), c.track.Result != old.At(s.now)
	last.since = c.last().since
	if changed {
		last.since = s.wall
	}
	news := News{Role: r.Name, Probe: c.Name, Result: c.track.Result, Cause: last.cause, Output: last.output}
	news.Minor = c.track.Result == old.Result || old.Result == "" && c.track.Result == readiness.Pass

	if result.Memo != "" && result.Memo != c.note().Memo {
		c.editNote(func(note *stored.Probe) { note.Memo = result.Memo })
		s.effects.Store = true
	}
	duty := c.duty()
	if restarted {
		c.counters.Restarts++
	}
	if (restarted || last.down) && !r.stats.Restarted {
		r.stats.Restarted, s.effects.Store = true, true
	}
	c.keepFindings(result)
	restarted = restarted && (duty == counts || duty == countsOnTrial)
	if restarted {
		news.Restart = text.Line(cmp.Or(result.Restart, "the "+c.Type+" restarted"), 512)
		c.restart, r.lastBreak = &restart{news.Restart, result.Output}, "probe "+c.Name+": "+news.Restart
		if r.state.Reason != readiness.Held { // under a hold it was meant
			r.stats.Restarts++
			if r.state.EverReady && !r.change.Changing {
				r.stats.RestartsSinceReady++
			}
		}
	}
	s.effects.Store = s.effects.Store || !c.Optional && c.track.Instance != old.Instance
	if changed || restarted || last.cause != c.last().cause {
		s.effects.News = append(s.effects.News, news)
	}
	c.setLast(last)

	o := r.observe(s.now)
	o.Restarted = restarted
	s.step(r, o, "")
	s.keepFigure(c)
}

// keepFindings takes a run's table, until the deployment is decided. The step that decides it stores them.
func (c *Check) keepFindings(result probe.Result) {
	st := &c.Role.state
	decided := st.Deployment != "" && (st.EverReady || st.Latched)
	// A pass with no table withdraws an earlier one. A run that could not look does not.
	withdraws := result.Outcome == readiness.Pass && len(c.note().Findings) > 0
	if (len(result.Findings) > 0 || withdraws) && !decided && !c.unjudged() {
		c.editNote(func(note *stored.Probe) { note.Findings = result.Findings })
	}
}

// unjudged reports whether the latest run was outside a trial that is yet to come
// or was skipped, so that its result says nothing of the release.
func (c *Check) unjudged() bool {
	return (c.duty() == runsBeforeTrial || c.skipsTrial()) && !c.track.Final
}

func (c *Check) describeRun(result probe.Result) lastRun {
	last := lastRun{cause: result.Cause, values: result.Values, gap: result.Gap}
	last.down = c.Root && result.Outcome == readiness.Fail && result.Instance == ""
	if result.Outcome == readiness.Pass {
		last.figure = result.Figure
		return last
	}
	last.output = result.Output
	if line, _, _ := strings.Cut(strings.TrimSpace(result.Output), "\n"); c.PublishOutput && line != "" {
		last.cause += ": " + text.Line(line, maxPublishedOutput)
	}
	return last
}

// PassedLastRun reports whether the latest run passed, with no failed attempt to excuse.
func (c *Check) PassedLastRun() bool {
	return c.track.Result == readiness.Pass && c.track.Failures == 0
}
