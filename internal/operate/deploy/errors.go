package deploy

import "fmt"

// Failure is an error that is not the agent's: a step was refused, or went wrong, in this process.
type Failure struct{ error }

// Mistake is an error in what the caller asked for. Nothing has been changed.
type Mistake struct{ error }

func (f Failure) Unwrap() error { return f.error }
func (m Mistake) Unwrap() error { return m.error }

func failf(format string, args ...any) error    { return Failure{fmt.Errorf(format, args...)} }
func mistakef(format string, args ...any) error { return Mistake{fmt.Errorf(format, args...)} }
