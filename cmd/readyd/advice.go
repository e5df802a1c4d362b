package main

import (
	"os"
	"slices"

	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// commandLine returns a readyd command that can be pasted where this one was typed.
func (a *app) commandLine(command string, args ...string) string {
	words := []string{"readyd", command}
	if os.Getenv("SUDO_USER") != "" && isRoot() {
		words = append([]string{"sudo"}, words...)
	}
	if a.socketFlag != "" {
		dash := slices.Index(append(slices.Clip(args), "--"), "--")
		args = slices.Concat(args[:dash], []string{"--socket", a.socketFlag}, args[dash:])
	}
	return deploy.Quote(append(words, args...)...)
}

// adviseOnWait says how to go on after a wait that only an operator can bring to an end.
func (a *app) adviseOnWait(tallies []readiness.Tally, deployment string) (lines []string) {
	for _, t := range tallies {
		for _, answer := range t.Answers {
			s := answer.Statement
			if t.Met() || s == nil || deployment != "" && s.Deployment != deployment {
				continue
			}
			if progress.IsLocal(answer) {
				lines = append(lines, a.advise(s)...)
			} else if s.LacksSamples {
				lines = append(lines, "A trial that lacks only traffic is serving, and goes on counting. Send it some, and wait again with a --timeout.")
				break
			}
		}
	}
	return lines
}

// advise says how a local role that is held, latched or short of traffic can become ready.
func (a *app) advise(s *readiness.Statement) (lines []string) {
	begin := []string{s.Role, "--deployment", s.Deployment}
	switch {
	case s.Hold != nil:
		for _, hold := range s.Holds {
			lines = append(lines, "To lift the hold \""+render.Safe(hold.By)+"\": "+a.commandLine("release", s.Role, "--as", hold.By))
		}
	case s.LacksSamples:
		lines = append(lines,
			s.Role+" is serving, and its trial goes on counting. Send it traffic, and wait on:",
			"  "+a.commandLine("wait", s.Role, "--deployment", s.Deployment, "--timeout", "1h"),
			"Or do without the trial:",
			"  "+a.commandLine("begin", append(begin, "--trial", "0s")...))
	case s.Latched && len(acceptFlags(s)) > 0:
		lines = append(lines, "If that change is meant, let it through:", "  "+a.commandLine("begin", append(begin, acceptFlags(s)...)...))
	case s.Latched:
		lines = append(lines, "Deploy another id, or mend it and run: "+a.commandLine("begin", begin...))
	}
	if unknown := signalsThatAre(s, readiness.Unreadable); s.Reason == readiness.Trial && len(unknown) > 0 {
		lines = append(lines, "To judge it without what is unknown:", "  "+a.commandLine("begin", append(begin, flagsToAccept(s, unknown)...)...))
	}
	return lines
}

// acceptFlags returns the flags that would let a deployment through its comparison, or nil if nothing got worse.
func acceptFlags(s *readiness.Statement) []string { return flagsToAccept(s, worseSignals(s)) }

func flagsToAccept(s *readiness.Statement, signals []string) (flags []string) {
	if len(signals) == 0 {
		return nil
	}
	for _, signal := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Accepted, signals)))) {
		flags = append(flags, "--accept", signal)
	}
	return flags
}

func worseSignals(s *readiness.Statement) []string { return signalsThatAre(s, readiness.Worse) }

func signalsThatAre(s *readiness.Statement, judgement readiness.Judgement) (signals []string) {
	for _, f := range render.FindingsOf(s) {
		if f.Judgement == judgement && !slices.Contains(signals, f.Signal) {
			signals = append(signals, f.Signal)
		}
	}
	return signals
}
