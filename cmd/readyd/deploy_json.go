package main

import (
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// deployResult is what deploy --json prints, however the deploy ends.
type deployResult struct {
	Role     string `json:"role"`
	ExitCode int    `json:"exit_code"`
	deployAttempt
	WayBack  *deploy.WayBack `json:"way_back"`
	Rollback *deployAttempt  `json:"rollback"`
}

type deployAttempt struct {
	deploy.Attempt
	Ready    bool                `json:"ready"`
	Cause    string              `json:"cause"`
	Findings []readiness.Finding `json:"findings"`
}

func newDeployResult(r *deploy.Result) deployResult {
	result := deployResult{Role: r.Role, ExitCode: deployExitCode(r), deployAttempt: newDeployAttempt(&r.Attempt), WayBack: r.WayBack}
	if r.Rollback != nil {
		result.Rollback = new(newDeployAttempt(r.Rollback))
	}
	return result
}

func newDeployAttempt(a *deploy.Attempt) deployAttempt {
	printed := deployAttempt{Attempt: *a, Ready: a.Outcome == deploy.Ready, Cause: errorText(a.Err), Findings: []readiness.Finding{}}
	if a.WasJudged() {
		printed.Findings = append(printed.Findings, render.FindingsOf(a.Statement)...)
	}
	return printed
}
