package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/readyd/readyd/internal/base/text"
)

// meantCommand says what does the job of a command that other tools have.
func meantCommand(typed string) string {
	switch strings.ToLower(typed) {
	case "unhold", "undrain", "uncordon", "resume", "enable":
		return `"readyd release ROLE" puts a role back in service`
	case "cordon", "pause", "disable":
		return `"readyd hold ROLE" takes a role out of service`
	case "list", "ls", "get", "show", "describe", "ps", "roles":
		return `"readyd status" lists the roles, and "readyd config show" their settings`
	case "is-active", "is-failed", "rollout":
		return `"readyd status ROLE" gives the verdict now, and "readyd wait ROLE" waits for one`
	case "watch", "top":
		return `"readyd status --watch" follows the verdicts`
	case "log", "logs", "events", "journal":
		return `"readyd history" lists what happened, and "journalctl -u readyd" has the agent's log`
	case "rollback", "undo", "revert":
		return `deploy the id that "readyd deployments ROLE --last-good" prints; "deploy --rollback" does that by itself on failure`
	case "start", "run", "agent", "daemon":
		return `"systemctl start readyd" starts the agent, and "readyd serve" runs it here`
	case "stop", "restart":
		return `for the agent use systemctl; to restart a service and judge it, "readyd deploy NAME -- systemctl restart NAME"`
	case "apply":
		return `"readyd config install NAME < FILE" puts a file into force`
	}
	return ""
}

// hintAtCommand rewords cobra's error for an unknown command.
func hintAtCommand(root *cobra.Command, err error) error {
	var typed string
	if _, scanErr := fmt.Sscanf(err.Error(), "unknown command %q for", &typed); scanErr != nil {
		return err
	}
	hint := meantCommand(typed)
	if hint == "" {
		hint = text.Suggest(typed, offeredCommands(root))
	}
	return fmt.Errorf("unknown command %q; %s", typed, hint)
}

func offeredCommands(parent *cobra.Command) (names []string) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	return names
}

// meantFlags returns the flags that do the job of one that other tools have, the likeliest first.
func meantFlags(typed string) []string {
	switch typed {
	case "reason", "message", "comment", "m":
		return []string{"why"}
	case "version", "release", "id", "tag":
		return []string{"deployment"}
	case "output", "format", "o":
		return []string{"format", "json"}
	case "follow", "f":
		return []string{"watch"}
	case "host", "hosts", "nodes":
		return []string{"node"}
	case "lines", "tail":
		return []string{"limit"}
	case "by", "holder", "owner":
		return []string{"as"}
	case "noop", "check", "test":
		return []string{"dry-run"}
	case "file":
		return []string{"config"}
	}
	return nil
}

// hintAtFlag adds the flag that was probably meant to an unknown-flag error.
func hintAtFlag(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if invalid.GetFlag().NoOptDefVal == "true" {
			return fmt.Errorf("--%s takes no value but true or false", invalid.GetFlag().Name)
		}
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name := unknown.GetSpecifiedName()
	typed := "--" + name
	if letters := unknown.GetSpecifiedShortnames(); cmd.Flags().Lookup(letters) != nil {
		return fmt.Errorf("unknown flag -%s; did you mean \"--%[1]s\"?", letters)
	} else if letters != "" {
		typed = "-" + name
	}
	return fmt.Errorf("unknown flag %s; %s", typed, flagHint(cmd, name))
}

func flagHint(cmd *cobra.Command, name string) string {
	var known []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	for _, meant := range meantFlags(name) {
		if slices.Contains(known, "--"+meant) {
			return fmt.Sprintf("did you mean %q?", "--"+meant)
		}
	}
	if (name == "all" || name == "a") && strings.Contains(cmd.Use, "[ROLE") {
		return "with no ROLE, it takes them all"
	}
	var owners []string
	for _, other := range cmd.Root().Commands() {
		if other.Flags().Lookup(name) != nil {
			owners = append(owners, other.Name())
		}
	}
	// A flag that is spelt right, on the wrong command, is no slip of the keyboard.
	if len(owners) > 0 {
		return "it is a flag of " + strings.Join(owners, ", ")
	}
	return text.Suggest("--"+name, known)
}

// askForCommand is the RunE of a command that only has others below it. Without one,
// a mistyped command would print the help and exit 0.
func askForCommand(choices ...string) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("a command is missing; use " + strings.Join(choices, " or "))
		}
		return fmt.Errorf("unknown command %q; %s", args[0], text.Suggest(args[0], choices))
	}
}
