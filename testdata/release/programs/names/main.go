// This program uses each name that docs/go-api.md and its examples show, as they show it.
package main

import (
	"context"
	"time"

	"github.com/readyd/readyd/agent"
	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

type (
	ctx     = context.Context
	goal    = readiness.Goal
	tallies = []readiness.Tally
)

var (
	_ func(...string) (*readiness.Verifier, error) = readiness.NewVerifier
	_ func() *readiness.Verifier                   = readiness.InsecureVerifier

	client                                            = &readiness.Client{Verifier: verifier}
	_      func(ctx, goal) (tallies, error)           = client.Wait
	_      func(ctx, goal) (tallies, error)           = client.Survey
	_      func(ctx, goal) error                      = client.Monitor
	_      func(ctx, string, string) readiness.Answer = client.Ask

	verifier *readiness.Verifier
	_        func([]byte) (*readiness.Statement, error)          = verifier.Verify
	_        func(ctx, readiness.Feed, goal) (tallies, error)    = verifier.Follow
	_        func(ctx, readiness.Feed, goal) error               = verifier.Monitor
	_        func(*readiness.Statement, string, time.Time) error = (*readiness.Statement).Check

	_ = goal{Roles: []string{"db"}, Deployment: "1.4.2", Nodes: []string{"db1"}, Count: 1}
	_ = readiness.Tally{Role: "db", Ready: 1, Need: 1, Answers: []readiness.Answer{{Node: "db1", Err: nil, Statement: statement}}}
	_ = []error{readiness.ErrNotTrusted, readiness.ErrFailed, readiness.ErrNoAnswer, readiness.ErrPending, readiness.ErrNoRole}
	_ = []readiness.State{readiness.Ready, readiness.Pending, readiness.Failed}

	statement = &readiness.Statement{Role: "db", State: readiness.Ready, Serving: true, Latched: false, LastGood: "1.4.1"}
)

var (
	_ func(agent.Options) (*config.Config, error) = agent.Validate
	_                                             = []func(string, ...any) probe.Result{probe.No, probe.Fail, probe.Unknown, probe.Blind, probe.NotYet}
	_                                             = probe.Result{Output: probe.Pass().Output}
	_ func(*probe.Keys, probe.Traits)             = (*probe.Keys).Declare
)

type feed struct{}

func (feed) Read(ctx, func(role, key string, document []byte)) error  { return nil }
func (feed) Watch(ctx, func(role, key string, document []byte)) error { return nil }

var _ readiness.Feed = feed{}

func main() {
	types := report.Builtin()
	types["print"] = report.Type{New: func(t *config.Table, r *report.Report) {
		r.Destination = t.String("prefix", "readyd:")
		r.Sender = report.SendFunc(func(ctx, report.Message) error { return nil })
	}}
	_, _ = config.Load(".", func(c *config.Config) {
		_ = types.New(c.Reports[0]).Sender.Send(context.Background(), []report.Message{{Statement: statement}})
	})
}
