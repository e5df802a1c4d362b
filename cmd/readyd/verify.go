package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

func newVerify() *cobra.Command {
	var trust trustFlags
	var role, deployment, node string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "verify FILE",
		GroupID: groupJudge,
		Short:   "Check a saved statement offline, and exit by its state",
		Long: `Check the signature of a statement or a bare JWS, and exit by its state. FILE may be - for
standard input. A copy that has expired by this machine's clock is never ready.`,
		Example: `  readyd verify /run/readyd/roles/web.json --trust keys/ --role web --deployment 1.4.2`,
		Args:    countArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := names.Check(role); err != nil && cmd.Flags().Changed("role") {
				return err
			}
			if _, err := readiness.ParseNode(node); err != nil && cmd.Flags().Changed("node") {
				return fmt.Errorf("--node: %w", err)
			}
			if trust.insistsOnNames() && node == "" {
				return errors.New("--match-names needs --node HOST, to know whose statement this should be")
			}
			if trust.insecure && node != "" {
				return errors.New("--node needs keys or a CA to vouch for the name; use --trust in place of --insecure")
			}
			verifier, err := trust.verifier()
			if err != nil {
				return err
			}
			var document []byte
			if args[0] == "-" {
				document, err = io.ReadAll(io.LimitReader(stdin(cmd), maxInput+1))
			} else {
				document, err = readInput(args[0])
			}
			if err != nil {
				return exitf(exitUsage, "cannot read the statement: %w", err)
			}
			s, err := verifier.Verify(document)
			if err == nil && node != "" {
				err = s.CheckName(node)
			}
			if err != nil {
				return exitf(exitUntrusted, "%w", err)
			}
			if role != "" && s.Role != role {
				return exitf(exitUntrusted, "not trusted: the statement is about the role %q, not %q", s.Role, role)
			}
			a := readiness.Answer{Node: s.Node.ID, Role: s.Role, Statement: s, Err: s.Check(deployment, time.Now())}
			if !asJSON {
				printAnswer(render.New(cmd.OutOrStdout()), a)
			} else if err := printJSON(cmd, s); err != nil {
				return err
			}
			if unsaid(a) {
				return exitf(exitCodeOf(a.Err), "%s", render.Safe(a.Err.Error()))
			}
			return exit(exitCodeOf(a.Err))
		},
	}
	trust.add(cmd.Flags())
	cmd.Flags().StringVar(&role, "role", "", "refuse a statement about any other `ROLE`")
	cmd.Flags().StringVar(&node, "node", "", "the `HOST` that the certificate, or the key's file, must name")
	deploymentFlag(cmd, &deployment, "count only this deployment")
	jsonFlag(cmd, &asJSON)
	quietFlag(cmd)
	return cmd
}
