package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/await"
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// deployScreen is a [deploy.Screen]. Progress and evidence go to out; what went wrong, and how to go on, to standard error.
type deployScreen struct {
	stepDisplay
	request *deploy.Deploy
	out     io.Writer
}

func (d *deployScreen) Await(ctx context.Context, goal readiness.Goal, timeout time.Duration) await.Result {
	client, err := d.app.localClient(&goal)
	if err != nil {
		return await.Result{Verdict: err}
	}
	display, observe := progress.Start(render.New(d.out), timeout), goal.Progress
	defer display.Stop()
	goal.Progress = func(tallies []readiness.Tally) {
		observe(tallies)
		// A verdict ends the wait, and is told afterwards.
		if err := tallies[0].Answers[0].Err; err != nil && !errors.Is(err, readiness.ErrFailed) {
			display.Update(tallies)
		}
	}
	return await.Run(ctx, client.Wait, goal, timeout)
}

func (d *deployScreen) GoingBack(role string, failed *deploy.Attempt, way *deploy.WayBack) {
	d.tell(role, failed, way.Deployment)
	d.say("Going back to " + way.Deployment + ".")
}

// end tells how the deploy ended, and how to go on.
func (d *deployScreen) end(r *deploy.Result) {
	before := ""
	if r.WayBack != nil {
		before = r.WayBack.Deployment
	}
	if r.Rollback != nil {
		d.endRollback(r)
		return
	}
	d.tell(r.Role, &r.Attempt, before)
	s := r.Statement
	switch r.Outcome {
	case deploy.Ready, deploy.Planned, deploy.Replaced:
	case deploy.Pending:
		d.advisePending(r.Role, &r.Attempt)
		if s == nil || !s.Serving && s.Hold == nil {
			d.adviseWayBack(r)
		}
	case deploy.Failed:
		if len(acceptFlags(s)) > 0 {
			d.sayLines(d.app.advise(s))
		}
		d.adviseWayBack(r)
	case deploy.NotStarted:
		if s != nil && codeOf(agentError(r.Err)) != exitUsage {
			d.say(d.howItIsLeft(r.Role, s))
		}
	case deploy.NotBegun:
		d.say(d.howItIsLeft(r.Role, s))
		d.say("Once that is mended, finish the deployment:")
		d.sayLines([]string{"  " + d.app.commandLine("begin", slices.Concat([]string{r.Role, "--deployment", r.Deployment, "--as", protocol.ByDeploy}, d.trialFlag(), d.acceptedFlags())...)})
		d.adviseWayBack(r)
	case deploy.CommandFailed:
		d.say(d.howItIsLeft(r.Role, s))
		d.adviseWayBack(r)
	}
}

func (d *deployScreen) endRollback(r *deploy.Result) {
	back, s := r.Rollback, r.Rollback.Statement
	if back.Outcome != deploy.Ready {
		d.tell(r.Role, back, back.Deployment)
	}
	switch {
	case back.Outcome == deploy.Ready:
		d.say(fmt.Sprintf("%s failed, and %s is back on %s and ready.", r.Deployment, r.Role, back.Deployment))
	case back.Outcome == deploy.Replaced:
	case back.Outcome == deploy.Pending:
		d.say(fmt.Sprintf("%s failed. %s went back to %s, which has no verdict yet.", r.Deployment, r.Role, back.Deployment))
		d.advisePending(r.Role, back)
	case s != nil && !s.Serving:
		d.say(fmt.Sprintf("The way back to %s failed too. %s stays out of service, and needs an operator.", back.Deployment, r.Role))
	default:
		d.say(fmt.Sprintf("The way back to %s failed too, and %s needs an operator. See: %s", back.Deployment, r.Role, d.app.commandLine("status", r.Role)))
	}
	if back.Outcome == deploy.Failed && len(acceptFlags(s)) > 0 {
		// What fails both releases is likely to be neither's doing.
		flags := slices.Concat([]string{r.Role, "--deployment", back.Deployment}, acceptFlags(s))
		d.sayLines([]string{"If " + back.Deployment + " is not to blame, put it back in service:", "  " + d.app.commandLine("begin", flags...)})
	}
	if r.Outcome == deploy.Failed && len(acceptFlags(r.Statement)) > 0 {
		flags := slices.Concat([]string{r.Role, "--deployment", r.Deployment, "--rollback"}, d.trialFlag(), acceptFlags(r.Statement), []string{"--"}, r.Command)
		d.sayLines([]string{"If that change is meant, let it through:", "  " + d.app.commandLine("deploy", flags...)})
	}
}

// tell prints an attempt's evidence, and then its verdict. before is the deployment that it was compared with.
func (d *deployScreen) tell(role string, a *deploy.Attempt, before string) {
	out, s := render.New(d.out), a.Statement
	if s != nil && (a.Outcome == deploy.CommandFailed || a.WasJudged() && !s.Serving && s.Hold == nil) {
		for _, blocker := range rootsFirst(blockers(d.cmd.Context(), d.app.control(), []*readiness.Statement{s})) {
			out.Statement(blocker.Role, blocker)
		}
		out.Print(render.Troubles(s)...)
	}
	if a.WasJudged() {
		out.Findings("", before, a.Deployment, render.FindingsOf(s))
	}
	switch a.Outcome {
	case deploy.Planned:
		d.Step(role, "nothing was changed")
	case deploy.Ready:
		out.Print(render.Line{Label: role + " is ", Text: "ready after " + text.Duration(a.Judged) + ", on deployment " + a.Deployment, Colour: render.Green})
	default:
		d.say("readyd: " + d.whatWentWrong(role, a))
	}
}

func (d *deployScreen) whatWentWrong(role string, a *deploy.Attempt) string {
	s := a.Statement
	switch {
	case a.Outcome == deploy.Failed && len(worseSignals(s)) > 0:
		return fmt.Sprintf("%s failed its trial after %s; worse: %s", a.Deployment, text.Duration(a.Judged), strings.Join(worseSignals(s), ", "))
	case a.Outcome == deploy.Failed:
		return fmt.Sprintf("%s: deployment %s %s after %s: %s", role, a.Deployment, render.Verdict(s.State, s.Reason), text.Duration(a.Judged), render.Safe(s.Cause))
	case a.Outcome == deploy.Pending && a.Judged > 0:
		return waitEnding(d.cmd.Context(), a.TimedOut, a.Judged, d.request.Timeout) + ": " + render.Safe(a.Err.Error())
	}
	return a.Err.Error()
}

func (d *deployScreen) say(message string) { render.New(d.cmd.ErrOrStderr()).Say(message) }

// sayLines never wraps an indented line, which is a command to paste.
func (d *deployScreen) sayLines(lines []string) {
	for _, line := range lines {
		if strings.HasPrefix(line, " ") {
			fmt.Fprintln(d.cmd.ErrOrStderr(), line)
		} else {
			d.say(line)
		}
	}
}
