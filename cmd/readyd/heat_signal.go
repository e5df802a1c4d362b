package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/operate/heat"
	"github.com/readyd/readyd/internal/remote/netclient"
)

type heatSignal struct {
	url, token, tokenFile, handle, ca string
	insecure, asJSON, proof           bool
	exitCode                          int
	hook, reason, data, id            string
	roles                             []string
	timeout                           time.Duration
}

func newHeatSignal(a *app) *cobra.Command {
	var s heatSignal
	cmd := &cobra.Command{
		Use:   "signal --url URL (--exit-code N | --unset-hook HOOK)",
		Short: "Answer a wait condition, or resume a paused resource",
		Long: `Signal SUCCESS to a wait condition if --exit-code is 0, and otherwise FAILURE
with the cause that the agent gives. Or clear the hook at which a resource is paused.

It exits 0 once Heat has taken the signal, a FAILURE too; 1 if Heat refuses it;
3 if the resource never paused at the hook; and 4 if Heat does not answer.`,
		Example: `  readyd wait web --deployment 1.4.2
  readyd heat signal --url "$endpoint" --token-file token --role web --exit-code $?

  readyd wait db && readyd heat signal --url "$next/signal" --token-file token --unset-hook pre-update`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd, a) },
	}
	f := cmd.Flags()
	f.StringVar(&s.url, "url", "", "the handle's `URL`, or the paused resource's signal URL")
	f.IntVar(&s.exitCode, "exit-code", 0, "signal SUCCESS if `N` is 0, and otherwise FAILURE")
	f.StringVar(&s.hook, "unset-hook", "", "clear this `HOOK`, such as pre-update")
	f.StringVar(&s.handle, "handle", "", "`KIND` of handle: token, signed or aws (default token or signed, as the URL suggests)")
	f.StringVar(&s.token, "token", "", "Keystone `TOKEN`, which other users can see here (or set READYD_HEAT_TOKEN)")
	f.StringVar(&s.tokenFile, "token-file", "", "`FILE` that holds the Keystone token")
	f.StringSliceVar(&s.roles, "role", nil, "take the cause from this `ROLE`, and signal FAILURE unless it is ready; repeatable")
	f.StringVar(&s.reason, "reason", "", "`TEXT` to send in place of the agent's verdicts")
	f.StringVar(&s.data, "data", "", "`TEXT` for the wait condition's data attribute")
	f.BoolVar(&s.proof, "proof", false, "send the node's key and the roles' signed statements as the data")
	f.StringVar(&s.id, "id", "", "`ID` under which Heat counts this node (default the host name)")
	f.StringVar(&s.ca, "tls-ca", "", "`FILE` of the CA certificates that vouch for Heat")
	f.BoolVar(&s.insecure, "tls-insecure", false, "do not check Heat's certificate")
	durationFlag(cmd, &s.timeout, "timeout", 2*time.Minute, "how long to keep trying")
	jsonFlag(cmd, &s.asJSON)
	return cmd
}

func (s *heatSignal) run(cmd *cobra.Command, a *app) error {
	if err := s.check(cmd.Flags().Changed); err != nil {
		return err
	}
	endpoint, err := s.endpoint(cmd.Flags().Changed)
	if err != nil {
		return err
	}
	endpoint.Retrying = func(err error) { fmt.Fprintf(cmd.ErrOrStderr(), "%v; trying again\n", err) }
	if s.hook != "" {
		ctx, cancel := context.WithTimeout(cmd.Context(), s.timeout)
		defer cancel()
		return s.finish(cmd, endpoint.UnsetHook(ctx, s.hook), "cleared the "+s.hook+" hook", map[string]string{"unset_hook": s.hook})
	}

	handle, err := endpoint.Handle(s.handle)
	if err != nil {
		return err
	}
	if s.id == "" {
		if s.id, err = os.Hostname(); err != nil {
			return fmt.Errorf("cannot tell the host name, so pass --id: %w", err)
		}
	}
	judge := func() heat.Signal {
		success, reason := heat.Verdict(cmd.Context(), a.control(), s.exitCode, s.roles)
		data := s.data
		if s.proof {
			proof, err := heat.Prove(cmd.Context(), a.control(), s.roles)
			if err != nil && success {
				success, reason = false, "no proof to send: "+err.Error()
			}
			encoded, _ := json.Marshal(proof) // the key was read as JSON
			data = string(encoded)
		}
		return heat.Signal{Success: success, Reason: cmp.Or(s.reason, s.id+": "+reason), ID: s.id, Data: data}
	}
	signal := judge()
	ctx, cancel := context.WithTimeout(cmd.Context(), s.timeout)
	defer cancel()
	signal, err = endpoint.Send(ctx, handle, signal, judge)
	return s.finish(cmd, err, "signalled "+signal.Status()+": "+text.Line(signal.Reason, 600),
		map[string]string{"status": signal.Status(), "reason": signal.Reason, "id": signal.ID})
}

func (s *heatSignal) check(given func(flag string) bool) error {
	switch {
	case !given("url"):
		return errors.New("--url is missing")
	case given("exit-code") == given("unset-hook"):
		return errors.New("give either --exit-code, to answer a wait condition, or --unset-hook")
	case given("token") && given("token-file"):
		return errors.New("give either --token or --token-file")
	case given("data") && s.proof:
		return errors.New("give either --data or --proof")
	case given("id") && s.id == "":
		return errors.New("--id is empty; is a shell variable unset?")
	case given("role") && len(s.roles) == 0:
		return errors.New("--role is empty; is a shell variable unset?")
	case s.timeout == 0:
		return errors.New("--timeout must be more than 0")
	}
	for _, role := range s.roles {
		if err := names.Check(role); err != nil {
			return fmt.Errorf("--role: %w", err)
		}
	}
	if !given("unset-hook") {
		return nil
	}
	for _, flag := range []string{"handle", "role", "reason", "data", "proof", "id"} {
		if given(flag) {
			return fmt.Errorf("--%s goes with --exit-code, not with --unset-hook", flag)
		}
	}
	return heat.CheckHook(s.hook)
}

func (s *heatSignal) endpoint(given func(flag string) bool) (*heat.Endpoint, error) {
	url, err := heat.ParseURL(s.url)
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	token := s.token
	if given("token-file") {
		data, err := readInput(s.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		token = text.Decode(data)
	} else if !given("token") {
		token = os.Getenv("READYD_HEAT_TOKEN")
	}
	if token != "" || given("token") || given("token-file") {
		if token, err = heat.ParseToken(token); err != nil {
			return nil, err
		}
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: s.insecure}
	if given("tls-ca") {
		if settings.RootCAs, err = readCAs(s.ca); err != nil {
			return nil, err
		}
	}
	client := &netclient.Client{Proxy: true, TLS: func(string) (*tls.Config, error) { return settings, nil }}
	return &heat.Endpoint{URL: url, Token: token, Client: client}, nil
}

func (s *heatSignal) finish(cmd *cobra.Command, err error, words string, fields map[string]string) error {
	_, rejected := errors.AsType[*heat.Rejection](err)
	switch {
	case rejected:
		return exitf(exitFailed, "%w", err)
	case errors.Is(err, heat.ErrHookNotSet):
		return exitf(exitPending, "%w", err)
	case err != nil:
		return exitf(exitNoAnswer, "%w", err)
	case s.asJSON:
		return printJSON(cmd, fields)
	}
	fmt.Fprintln(cmd.OutOrStdout(), words)
	return nil
}
