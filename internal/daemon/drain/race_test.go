//go:build race

package drain

// The race detector makes a schedule ten times slower, and make test runs them all.
func init() { *schedules = 500 }
