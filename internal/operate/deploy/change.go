// Package deploy has the steps of a deployment that happen outside the agent.
package deploy

import (
	"context"
	"fmt"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
)

// Display shows a change's progress.
type Display interface {
	// Step tells of something that has been done, or is waited for.
	Step(role, format string, args ...any)
	// Note may be given the same words more than once.
	Note(words string)
	// Drain runs a drain, and returns an error unless it is granted.
	Drain(ctx context.Context, role string, req drain.Request) error
}

// Change is one deployment of one role, with its two ends. Whoever applies it does so between them.
type Change struct {
	Agent   *control.Client
	Display Display
	Role    string
	// ID may be "" at the start.
	ID string
	// Holder is who keeps the role out of service from start to finish, or "" for nobody.
	Holder string
	// Replaces is the version of the release that runs, where no id names that, or "".
	Replaces string
}

// Start has the agent note how things stand, takes the role out of service, and lets its traffic leave.
// With ifNew, it does nothing for the current deployment. A timeout of 0 leaves the limits to the role.
func (c Change) Start(ctx context.Context, ifNew bool, timeout time.Duration) (control.Answer, error) {
	// This reloads, so a bad configuration or an unknown role ends it here.
	answer, err := c.tell(ctx, "prepare", protocol.Prepare{Deployment: c.ID, IfNew: ifNew, Changing: c.Holder == "", Replaces: c.Replaces})
	if err != nil || !answer.Changed || c.Holder == "" {
		return answer, err
	}
	if err := c.takeOut(ctx, timeout); err != nil {
		return answer, err
	}
	// What was logged while the traffic left belongs to the old deployment.
	answer, err = c.tell(ctx, "prepare", protocol.Prepare{Deployment: c.ID, Changing: true})
	if err != nil {
		return answer, err
	}
	if answer.After.HeldBy(c.Holder) == nil {
		return answer, fmt.Errorf("%s: %w", c.Role, ErrReleased)
	}
	answer, err = c.hold(ctx, "is being applied")
	answer.Changed = true
	return answer, err
}

func (c Change) takeOut(ctx context.Context, timeout time.Duration) error {
	var limit time.Time
	if timeout > 0 {
		limit = time.Now().Add(timeout)
	}
	timings, err := c.Agent.RoleTimings(ctx, c.Role)
	if err != nil {
		return err
	}
	done := "held"
	if timings.Drains {
		done = "drained"
		err = c.Display.Drain(ctx, c.Role, drain.Request{Holder: c.Holder, Timeout: timeout})
	} else {
		_, err = c.hold(ctx, "waits for traffic to leave")
	}
	if err != nil {
		return err
	}
	c.say(done)
	return LetTrafficLeave(ctx, c.Agent, []string{c.Role}, limit, c.sayf)
}

// Finish has the agent judge the deployment, and lifts the holder's hold in the same step.
// A holder waits for an agent that the change has restarted, since the role would otherwise stay out.
func (c Change) Finish(ctx context.Context, begin protocol.Begin) (answer control.Answer, err error) {
	begin.Deployment, begin.Holder = c.ID, c.Holder
	var patience time.Duration
	if c.Holder != "" {
		patience = control.AgentStart
	}
	err = c.Agent.RetryWhileDown(ctx, patience, func() (err error) {
		answer, err = c.tell(ctx, "begin", begin)
		return err
	})
	return answer, err
}

// hold holds the role, or changes the words that status shows for this hold.
func (c Change) hold(ctx context.Context, step string) (control.Answer, error) {
	return c.tell(ctx, "hold", protocol.Hold{By: c.Holder, Why: c.why(step)})
}

// abandon marks the hold as that of a change which came to grief.
func (c Change) abandon(ctx context.Context, step string) (control.Answer, error) {
	return c.tell(ctx, "hold", protocol.Hold{By: c.Holder, Why: c.why(step), Failed: true})
}

func (c Change) why(step string) string {
	subject := "a deploy"
	if c.ID != "" {
		subject = "the deploy of " + c.ID
	}
	return text.Cut(subject+" "+step, 250) // the agent refuses a longer reason
}

func (c Change) tell(ctx context.Context, command string, request any) (control.Answer, error) {
	answer, err := c.Agent.Command(ctx, c.Role, command, request)
	for _, note := range answer.Notes {
		c.Display.Note(note)
	}
	return answer, err
}

func (c Change) say(words string)                { c.sayf("%s", words) }
func (c Change) sayf(format string, args ...any) { c.Display.Step(c.Role, format, args...) }
