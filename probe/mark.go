package probe

import (
	"context"

	"github.com/readyd/readyd/config"
)

// mark passes once `readyd mark` has been called in this deployment.
type mark struct{}

func markHelp() config.Help {
	return config.Help{
		About: "`readyd mark ROLE PROBE` has been called since the last `begin`.",
	}
}

func newMark(t *Keys) Checker {
	t.Declare(Traits{TakesMark: true})
	return mark{}
}

func (mark) Check(_ context.Context, in Input) Result {
	if !in.Marked {
		return No("not marked in this deployment")
	}
	return Pass()
}
