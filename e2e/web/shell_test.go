//go:build e2e

package web

import (
	"fmt"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func TestShellThatCannotForkProvesNothing(t *testing.T) {
	node := lab.Isolated(t)
	const limited = "type = 'exec'; user = 'nobody'; command = ['prlimit', '%s', 'sh', '-c', '/bin/true | /bin/true']"
	for _, limit := range []string{"--nproc=1", "--nofile=4"} {
		for _, more := range []string{"", "; negate = true", "; codes = [2]"} {
			gives(t, node, fmt.Sprintf(limited, limit)+more, "could not start a process")
		}
	}
}

func TestShellLinesEndAsUnderSh(t *testing.T) {
	node := lab.Isolated(t)
	for _, line := range []string{
		"true", "false", "false||true;true", "true | false", "! false", "exit 256", "(exit 3)", "x=$(false)", "set -e\nfalse\ntrue",
		`test "a  b" = 'a  b'`, "test é = é # a comment", "cat <<E | grep -q x\nx\nE", "read -r line", "test ${NONE:-1} = 1", "if then", "-x",
	} {
		sh := node.Run(t, "sh", "-c", line)
		if r := check(t, node, fmt.Sprintf("type = 'exec'; command = %q", line)); (r.Code == 0) != (sh.Code == 0) {
			t.Errorf("%q: sh gave %s, and readyd %s", line, sh, r)
		}
	}
}
