package probe

import (
	"context"

	"github.com/readyd/readyd/config"
)

// mark passes once `readyd mark` has been called in this deployment.
type mark struct{}

func newMark(*config.Table, *Host) checker { return mark{} }

func (mark) check(_ context.Context, in Input) Result {
	if !in.Marked {
		return fail("not marked in this deployment")
	}
	return pass()
}
