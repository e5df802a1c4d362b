package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"github.com/go-jose/go-jose/v4"
	"github.com/spf13/cobra"

	"github.com/readyd/readyd/readiness"
)

func newIdentity(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "identity",
		GroupID: groupAgent,
		Short:   "Print this node's id and public key",
		Long: `Print the id and the public key with which the running agent signs: as PEM, or with
--json as a JWK. --trust reads either form.`,
		Example: `  ssh db1 sudo readyd identity --json > keys/db1.jwk`,
		Args:    nameArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var jwk jose.JSONWebKey
			if err := a.control().Get(cmd.Context(), "/v1/identity", &jwk); err != nil {
				return agentError(err)
			}
			if asJSON {
				return printJSON(cmd, jwk)
			}
			id, err := readiness.NodeID(jwk.Key)
			if err != nil {
				return agentError(err)
			}
			der, err := x509.MarshalPKIXPublicKey(jwk.Key)
			if err != nil {
				return agentError(err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "node id:    %s\nsigns with: %s\n%s", id, jwk.Algorithm,
				pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
