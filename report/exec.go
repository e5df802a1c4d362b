package report

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/host/script"
)

// program hands each statement to a command, on its standard input.
type program struct {
	command script.Command
	env     map[string]config.Secret
}

func newExec(t *config.Table, r *Report) {
	t.Require("command")
	p := &program{
		command: script.Command{Args: t.Command("command"), Dir: t.Path("dir"), User: t.String("user", "")},
		env:     t.Secrets("env"),
	}
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			t.Errorf("env", "%q cannot be the name of an environment variable", name)
		}
	}
	r.Sender, r.Destination = p, fmt.Sprintf("%q %q", p.command.Args, p.command.Dir)
}

func (p *program) Send(ctx context.Context, messages []Message) error {
	c, s := p.command, messages[0].Statement
	for name, secret := range p.env {
		value, err := secret.Value()
		if err != nil {
			return err
		}
		c.Env = append(c.Env, name+"="+value)
	}
	c.Env = append(c.Env, "READYD_ROLE="+s.Role, "READYD_DEPLOYMENT="+s.Deployment, "READYD_STATE="+string(s.State),
		"READYD_SERVING="+strconv.FormatBool(s.Serving), "READYD_LAST_GOOD="+s.LastGood)
	c.Stdin = asLine(messages[0].Document)
	if result := script.Run(ctx, c); result.Cause != "" {
		return errors.New(result.Cause) // not its output, which may repeat a secret
	}
	return nil
}

func (*program) Close() {}

func execHelp() config.Help {
	return config.Help{
		About:   "The statement, as one line on a command's standard input.",
		Example: `command = ["/usr/local/bin/tell-inventory"]`,
		Keys: map[string]string{
			"command": "What to run for each delivery; any exit code but 0 is retried, so it must be safe to repeat.",
			"user":    "Who runs it.",
			"dir":     "The working folder.",
			"env":     "More variables, beside `READYD_ROLE`, `READYD_DEPLOYMENT`, `READYD_STATE`, `READYD_SERVING` and `READYD_LAST_GOOD`.",
		},
		Defaults: map[string]string{
			"user": "the agent's",
			"dir":  "`/`",
		},
	}
}
