package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/await"
	"github.com/readyd/readyd/readiness"
)

func (d *run) change(id string) Change {
	return Change{Agent: d.Agent, Display: d.Display, Role: d.role, ID: id, Holder: protocol.ByDeploy}
}

// apply runs the command of a deployment that has started, finishes it, and waits for the verdict.
func (d *run) apply(ctx context.Context, a *Attempt, begin protocol.Begin) {
	change := d.change(a.Deployment)
	change.sayf("running %s", Quote(a.Command...))
	a.Changed = true
	stopWatching := change.watchForRelease(ctx)
	err := command{args: a.Command, role: d.role, id: a.Deployment, stdout: d.Stdout, lock: d.lock, tidy: d.Rollback}.run(ctx)
	released := stopWatching()
	if released {
		change.say("note: somebody released it while the command ran, so it may have had traffic")
	}
	if err != nil {
		a.Outcome = CommandFailed
		if released {
			change.judgeWhatIsLeft(ctx)
		}
		d.stop(ctx, a, failf("the command %w", err), "failed: its command "+err.Error())
		if ctx.Err() == nil && a.Statement != nil {
			a.Statement = d.statusAfterFailure(ctx, a.Statement)
		}
		return
	}
	answer, err := change.Finish(ctx, begin)
	if err != nil {
		a.Outcome = NotBegun
		d.stop(ctx, a, changeWasMade(a.Deployment, err), "ran its command, but did not begin")
		return
	}
	if answer.After.Hold != nil {
		a.Statement = &answer.After
		d.leaveHeld(a)
		return
	}
	change.sayf("judging deployment %s", a.Deployment)
	d.judge(ctx, a)
}

// leaveHeld ends an attempt that somebody else's hold keeps from its verdict.
func (d *run) leaveHeld(a *Attempt) {
	a.Outcome = Pending
	a.Err = fmt.Errorf("deployment %s has begun, but deploy lifts no hold but its own, and %s is %s", a.Deployment, d.role, a.Statement.Cause)
}

// keep waits for the verdict on a deployment that is current already.
func (d *run) keep(ctx context.Context, a *Attempt, now *readiness.Statement) {
	change := d.change(a.Deployment)
	change.sayf("already on deployment %s, so the command does not run", a.Deployment)
	// An earlier deploy may have ended between its hold and its command.
	if now.HeldBy(protocol.ByDeploy) != nil {
		if _, err := change.Finish(ctx, protocol.Begin{IfNew: true}); err != nil {
			a.Err = err
			return
		}
	}
	d.judge(ctx, a)
}

// changeWasMade rewords the agent's refusal, whose "nothing was changed" is true only of the agent.
func changeWasMade(id string, err error) error {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		err = protocol.Refuse(refusal.Status, "%s", strings.TrimPrefix(refusal.Message, "nothing was changed, because "))
	}
	return fmt.Errorf("the command ran, so the change was made, but deployment %s has not begun: %w", id, err)
}

// stop ends an attempt before its verdict. It leaves word in the hold of how far the deploy came.
func (d *run) stop(ctx context.Context, a *Attempt, err error, step string) {
	a.Err = err
	if ctx.Err() != nil {
		a.Err, step = failf("the deploy was interrupted"), "was interrupted, and "+step
	}
	ctx, cancel := lastWords(ctx)
	defer cancel()
	a.Statement, _ = d.Agent.Statement(ctx, d.role) // err says more than this could
	if a.Statement == nil || a.Statement.HeldBy(protocol.ByDeploy) == nil {
		return
	}
	if answer, err := d.change(a.Deployment).abandon(ctx, step); err == nil {
		a.Statement = &answer.After
	}
}

// lastWords returns the context for what the agent must be told even after an interruption.
func lastWords(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
}

// judge waits for the verdict on a deployment that has begun.
func (d *run) judge(ctx context.Context, a *Attempt) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replaced := func(s *readiness.Statement) bool { return s != nil && s.Deployment != a.Deployment }
	held := func(s *readiness.Statement) bool { return s != nil && s.Hold != nil }
	goal := readiness.Goal{Roles: []string{d.role}, Deployment: a.Deployment, FailFast: true}
	goal.Progress = func(tallies []readiness.Tally) {
		if s := localAnswer(tallies).Statement; replaced(s) || held(s) {
			cancel()
		}
	}
	result := d.Display.Await(ctx, goal, d.Timeout)
	answer := localAnswer(result.Tallies)
	a.Statement, a.Err, a.Judged, a.TimedOut = answer.Statement, result.Verdict, result.Took, result.TimedOut
	a.Outcome = outcomeOf(result)
	if held(a.Statement) {
		a.Judged = 0
		d.leaveHeld(a)
	}
	if replaced(a.Statement) {
		a.Outcome = Replaced
		a.Err = fmt.Errorf("somebody began deployment %s of %s meanwhile, so %s gets no verdict", a.Statement.Deployment, d.role, a.Deployment)
	}
}

func outcomeOf(result await.Result) Outcome {
	switch {
	case result.Verdict == nil:
		return Ready
	case errors.Is(result.Verdict, readiness.ErrFailed):
		return Failed
	}
	return Pending
}

func localAnswer(tallies []readiness.Tally) readiness.Answer {
	if len(tallies) == 0 || len(tallies[0].Answers) == 0 {
		return readiness.Answer{}
	}
	return tallies[0].Answers[0]
}
