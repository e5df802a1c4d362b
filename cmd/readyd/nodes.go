package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/remote/nodes"
	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/readiness"
)

func newNodes() *cobra.Command {
	var remote remoteFlags
	var goal readiness.Goal
	cmd := &cobra.Command{
		Use:     "nodes ROLE --nodes-file FILE --trust PATH",
		GroupID: groupJudge,
		Short:   "Check the nodes of a rollout, and list them in its order",
		Long: `Ask each node once, and print a line for it: how it stands, the host to log in to,
and its entry for --node. First come the nodes that are on --deployment already
(current), then those that are not ready (broken), the ready ones, and the held.

It prints no node unless all answer (else exit 4), are trusted (5), and have
the role, are distinct, and are not held while on --deployment (2).`,
		Example: "  readyd nodes web --deployment 1.4.2 --nodes-file web.txt --trust keys/",
		Args:    nameArgs(1, 1),
		RunE: func(cmd *cobra.Command, roles []string) error {
			if !remote.given() {
				return errors.New("no node is named; add --node or --nodes-file")
			}
			client, addresses, err := remote.open(stdin(cmd))
			if err != nil {
				return err
			}
			goal.Roles, goal.Nodes = roles, addresses
			tallies, err := client.Survey(cmd.Context(), goal)
			if tallies == nil {
				return err
			}
			if err := checkNodes(tallies[0], goal.Deployment); err != nil {
				return err
			}
			for _, turn := range nodes.Turns(tallies[0].Answers, goal.Deployment) {
				fmt.Fprintln(cmd.OutOrStdout(), turn.Standing, nodes.Host(turn.Entry), turn.Entry)
			}
			return nil
		},
	}
	deploymentFlag(cmd, &goal.Deployment, "the deployment that is to be rolled out")
	remote.add(cmd)
	return cmd
}

// checkNodes refuses a fleet in which some node could not be judged after its change.
func checkNodes(tally readiness.Tally, deployment string) error {
	var unfit []readiness.Answer
	code, advice, entryOf := 0, "", map[string]string{}
	for _, a := range tally.Answers {
		if s := a.Statement; s != nil {
			first, repeated := entryOf[s.Identity()]
			entryOf[s.Identity()] = cmp.Or(first, a.Node)
			switch {
			case repeated:
				a.Statement, a.Err = nil, fmt.Errorf("is the same node as %s: %w", first, errRepeatedNode)
			case deployment != "" && s.Deployment == deployment && nodes.IsHeld(s):
				a.Statement, a.Err = nil, errHeldOnRelease
			default:
				continue
			}
		}
		unfit = append(unfit, a)
		if c, words := adviseOnNode(a); c > code {
			code, advice = c, words
		}
	}
	if unfit == nil {
		return nil
	}
	lines := progress.Obstacles([]readiness.Tally{{Role: tally.Role, Need: len(unfit), Answers: unfit}})[1:]
	return exitf(code, "%d of %d nodes cannot take part in a rollout of %s:\n%s\n%s",
		len(unfit), len(tally.Answers), tally.Role, strings.Join(lines, "\n"), advice)
}

var (
	errRepeatedNode  = errors.New("it is listed twice")
	errHeldOnRelease = errors.New("has this deployment and is held, so it cannot show whether the release is sound")
)

func adviseOnNode(a readiness.Answer) (code int, advice string) {
	switch {
	case errors.Is(a.Err, readiness.ErrNotTrusted):
		return exitUntrusted, "If the node is the one you mean, save what `readyd identity --json` prints there as NAME.jwk among the trusted keys."
	case errors.Is(a.Err, readiness.ErrNoRole):
		return exitUsage, "Check the role's name; `readyd status` on a node lists its roles."
	case errors.Is(a.Err, errRepeatedNode):
		return exitUsage, "List each node once."
	case errors.Is(a.Err, errHeldOnRelease):
		return exitUsage, "`readyd deployments` there shows how the release fared. Release the node, or take it off the list."
	}
	return exitNoAnswer, "Start the agent there, and have it listen where this machine reaches it; or take the node off the list."
}
