package probe

import (
	"fmt"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
)

// outcomeUnproven never leaves a checker: a doubt settles it.
const outcomeUnproven readiness.Result = "unproven"

// unproven is a failure that does not show the opposite either, such as a bad
// certificate or a garbled reply. negate must not turn it into a pass.
func unproven(format string, args ...any) Result {
	return Result{Outcome: outcomeUnproven, Cause: fmt.Sprintf(format, args...)}
}

// doubt is what an unproven result counts as: unknown under negate, else fail.
type doubt readiness.Result

func readDoubt(t *config.Table) doubt {
	if t.Bool("negate", false) {
		return doubt(readiness.Unknown)
	}
	return doubt(readiness.Fail)
}

// settle is deferred by each check that may end unproven.
func (d doubt) settle(r *Result) {
	if r.Outcome == outcomeUnproven {
		r.Outcome = readiness.Result(d)
	}
}
