package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/deploy"
)

const (
	exitReady     = 0
	exitFailed    = 1
	exitUsage     = 2
	exitPending   = 3
	exitNoAnswer  = 4
	exitUntrusted = 5
)

// exitError ends a command with a code. Any other error from a command is wrong
// usage, and is printed with a pointer to --help.
type exitError struct {
	code int
	err  error // nil if the command has said it all
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// exit ends the command with code, and prints nothing.
func exit(code int) error {
	if code == exitReady {
		return nil
	}
	return &exitError{code: code}
}

// exitf ends the command with code and a message.
func exitf(code int, format string, args ...any) error {
	return &exitError{code, fmt.Errorf(format, args...)}
}

func codeOf(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	return exitUsage
}

// agentError gives an error from the control socket, or from a step of a deployment, its exit code.
func agentError(err error) error {
	if err == nil {
		return nil
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return &exitError{exit.code, err}
	}
	if _, ok := errors.AsType[deploy.Mistake](err); ok {
		return &exitError{exitUsage, err}
	}
	if _, ok := errors.AsType[deploy.Failure](err); ok {
		return &exitError{exitFailed, err}
	}
	refusal, ok := errors.AsType[*protocol.Refusal](err)
	if !ok || refusal.Passing() {
		return &exitError{exitNoAnswer, err}
	}
	switch refusal.Status {
	case http.StatusBadRequest, http.StatusNotFound:
		return &exitError{exitUsage, err}
	case http.StatusConflict:
		return &exitError{exitPending, err}
	}
	return &exitError{exitFailed, err}
}
