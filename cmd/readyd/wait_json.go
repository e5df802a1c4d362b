package main

import (
	"time"

	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/readiness"
)

// waitResult is what wait --json prints, however the wait ends.
type waitResult struct {
	Ready    bool       `json:"ready"`
	ExitCode int        `json:"exit_code"`
	Cause    string     `json:"cause"`
	Seconds  float64    `json:"seconds"`
	Roles    []waitRole `json:"roles"`
}

type waitRole struct {
	Role    string     `json:"role"`
	Ready   bool       `json:"ready"`
	Counted int        `json:"counted"`
	Needed  int        `json:"needed"`
	Nodes   []waitNode `json:"nodes"`
}

type waitNode struct {
	Address   string               `json:"address"`
	Outcome   string               `json:"outcome"`
	Cause     string               `json:"cause"`
	Statement *readiness.Statement `json:"statement"`
}

func newWaitResult(tallies []readiness.Tally, verdict error, code int, took time.Duration) waitResult {
	result := waitResult{Ready: verdict == nil, ExitCode: code, Cause: errorText(verdict), Seconds: float64(took.Milliseconds()) / 1000}
	for _, t := range tallies {
		role := waitRole{Role: t.Role, Ready: t.Met(), Counted: t.Ready, Needed: t.Need, Nodes: []waitNode{}}
		for _, a := range t.Answers {
			role.Nodes = append(role.Nodes, newWaitNode(a))
		}
		result.Roles = append(result.Roles, role)
	}
	return result
}

func newWaitNode(a readiness.Answer) waitNode {
	return waitNode{a.Node, progress.OutcomeOf(a.Err).String(), errorText(a.Err), a.Statement}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
