package services

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/readiness"
)

// Outcome says how a service has fared.
type Outcome string

// The outcomes. Modules act on these words, so they never change.
const (
	Up          Outcome = "up"
	NotChecked  Outcome = "not_checked" // in a dry run, or before the change
	NeverCameUp Outcome = "never_came_up"
	Stopped     Outcome = "stopped"
	KeepsDying  Outcome = "keeps_dying"
	Worse       Outcome = "worse" // it runs, but another probe of its role, such as the comparison, fails
	Pending     Outcome = "pending"
	Unknown     Outcome = "unknown"
)

// Result is the word on one service.
type Result struct {
	Name    string  `json:"name"`
	Role    string  `json:"role"`
	OK      bool    `json:"ok"`
	Outcome Outcome `json:"outcome"`
	// Message and each of Notes are read after the name.
	Message string   `json:"message"`
	Notes   []string `json:"notes"`
}

func (w watched) result(outcome Outcome, format string, args ...any) Result {
	r := Result{
		Name: w.Name, Role: w.Role(), OK: outcome == Up || outcome == NotChecked,
		Outcome: outcome, Message: fmt.Sprintf(format, args...), Notes: []string{},
	}
	if witness := w.soleWitness(); outcome == Up && witness != "" {
		r.Notes = append(r.Notes, "has only the word of "+witness+"; a pidfile would add proof")
	}
	return r
}

// observed is all that a wait has shown of a service.
type observed struct {
	watched
	life      life
	statement *readiness.Statement
	// verdict is nil if the role was ready, on fresh evidence.
	verdict error
	ending  ending
	// watchedOut means that the run has waited for it to outlive its last start.
	watchedOut bool
	// unchanged means that the run has begun no deployment.
	unchanged bool
}

func (o observed) judge(now time.Time) Result {
	s, up := o.statement, upResult(o.statement)
	died := !o.ending.at.IsZero()
	cause := cmp.Or(up.Cause, s.Cause, "it was restarted")
	switch {
	case s.Reason == readiness.Held:
		return o.result(Unknown, "could not be checked: %s", s.Cause)
	case died && o.life.lasted > 0 && o.ending.at.Before(o.life.provenAt()) && (o.watchedOut || up.Result != readiness.Pass):
		return o.result(KeepsDying, "keeps dying: it lasted %s, and %s the time before: %s", o.lasted(), text.Duration(o.life.lasted), cause)
	case o.verdict == nil:
		return o.judgeReady(now)
	case up.Result == readiness.Unknown:
		return o.result(Unknown, "could not be checked: %s", cause)
	case up.Result == readiness.Pass && s.Latched:
		return o.result(Worse, "runs, but got worse: %s%s", s.Cause, acceptAdvice(s))
	case up.Result == readiness.Pass && s.State == readiness.Failed && died:
		return o.result(KeepsDying, "keeps dying: it lasted %s, and has not stayed up since: %s", o.lasted(), cause)
	case up.Result == readiness.Pass && s.State == readiness.Failed:
		return o.result(Worse, "runs, but is not ready: %s", cause)
	case up.Result == readiness.Pass:
		return o.result(Pending, "is not proven yet: %s", cause)
	case s.FirstReadyAt != nil:
		return o.result(Stopped, "was up, and was stopped since: %s", cause)
	case died:
		return o.result(NeverCameUp, "did not stay up: it died %s after its start: %s", o.lasted(), cause)
	case o.Started || o.Restarted:
		return o.result(NeverCameUp, "never came up, though this run started it: %s", cause)
	}
	return o.result(NeverCameUp, "never came up: %s", cause)
}

func (o observed) judgeReady(now time.Time) Result {
	lasted, until := text.Duration(o.life.lasted), o.life.provenAt().UTC().Format(time.RFC3339)
	owes := o.life.lasted > 0 && now.Before(o.life.provenAt())
	switch {
	case o.Compare && !protocol.Compares(o.statement):
		return o.result(Unknown, "could not be compared: another file declares the role %s, with no compare probe", o.Role())
	case owes && o.life.again:
		return o.result(KeepsDying, "keeps dying: its last two starts died within %s. It passes once it has stayed up until %s, or is restarted on purpose", lasted, until)
	}
	r := o.result(Up, "is up")
	if o.Compare && o.unchanged {
		r.Message += ", and shows no restart or reload to compare"
	}
	if owes {
		r.Notes = append(r.Notes, fmt.Sprintf("died %s after its last start; if it dies again before %s, the next run fails", lasted, until))
	}
	return r
}

func (o observed) lasted() string { return text.Duration(o.life.lengthUntil(o.ending.at)) }

func acceptAdvice(s *readiness.Statement) string {
	var worse []string
	for _, p := range s.Probes {
		for _, f := range p.Findings {
			if f.Judgement == readiness.Worse {
				worse = append(worse, f.Signal)
			}
		}
	}
	if len(worse) == 0 {
		return ""
	}
	return fmt.Sprintf(". `readyd deployments %s` shows the comparison; if the change is meant, accept %s", s.Role, strings.Join(worse, ","))
}

func upResult(s *readiness.Statement) readiness.Probe {
	for _, p := range s.Probes {
		if p.Name == upProbe {
			return p
		}
	}
	return readiness.Probe{Result: readiness.Unknown, Cause: "its role has no probe " + upProbe}
}
