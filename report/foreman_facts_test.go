package report

import (
	"fmt"
	"testing"
)

func TestFactsGatheredWithoutRootArePartial(t *testing.T) {
	for _, c := range []struct{ privileged, ownCommand, usable bool }{
		{privileged: true, usable: true},
		{ownCommand: true, usable: true},
		{},
	} {
		facts := fmt.Sprintf(`{"os":{"name":"Debian","release":{"full":"12"}},"identity":{"privileged": %t}}`, c.privileged)
		f := foremanFacts{command: []string{"echo", facts}, ownCommand: c.ownCommand}
		if _, err := f.gather(t.Context()); (err == nil) != c.usable {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
