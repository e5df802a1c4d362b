package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/internal/remote/nodes"
	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/readiness"
)

// trustFlags say whose signature to believe.
type trustFlags struct {
	trust                []string
	insecure, matchNames bool
	matchFlag            *pflag.Flag
}

func (t *trustFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&t.trust, "trust", nil, "trust the keys, CA certificates and CRLs in this file or folder (`PATH`; repeatable)")
	flags.BoolVar(&t.insecure, "insecure", false, "believe any key, in place of --trust")
	flags.BoolVar(&t.matchNames, "match-names", true, "trust a node only under the name of its certificate, or of its key's file")
	t.matchFlag = flags.Lookup("match-names")
}

// insistsOnNames reports whether --match-names was written, and not only the default.
func (t *trustFlags) insistsOnNames() bool { return t.matchNames && t.matchFlag.Changed }

func (t *trustFlags) verifier() (*readiness.Verifier, error) {
	switch {
	case t.insecure && len(t.trust) > 0:
		return nil, errors.New("--trust and --insecure contradict each other; keep one")
	case t.insecure && t.insistsOnNames():
		return nil, errors.New("--match-names needs keys or a CA to vouch for the names; use --trust in place of --insecure")
	case t.insecure:
		return readiness.InsecureVerifier(), nil
	case len(t.trust) == 0:
		return nil, errors.New("say whose signature to believe with --trust PATH, or believe any with --insecure")
	}
	v, err := readiness.NewVerifier(t.trust...)
	if err != nil {
		return nil, exitf(exitUsage, "--trust: %w", err)
	}
	return v, nil
}

// remoteFlags name other nodes, and say how to reach and trust them.
type remoteFlags struct {
	trustFlags
	nodes, nodesFiles []string

	tls, tlsInsecure                   bool
	tlsCA, tlsCert, tlsKey, serverName string
	tokenFile                          string

	flags *pflag.FlagSet
}

func (r *remoteFlags) add(cmd *cobra.Command) {
	f := pflag.NewFlagSet("remote", pflag.ContinueOnError)
	f.StringArrayVar(&r.nodes, "node", nil, "ask this node, not the local agent (`[NAME=]HOST[:PORT]|URL`; repeatable)")
	f.StringArrayVar(&r.nodesFiles, "nodes-file", nil, "ask the nodes in this `FILE`, one on each line (- for standard input)")
	r.trustFlags.add(f)
	f.BoolVar(&r.tls, "tls", false, "use TLS for addresses that are not URLs (any --tls-… flag implies it)")
	f.StringVar(&r.tlsCA, "tls-ca", "", "check TLS certificates against the CAs in this `FILE`, not the system's")
	f.StringVar(&r.tlsCert, "tls-cert", "", "show the client certificate in this `FILE`")
	f.StringVar(&r.tlsKey, "tls-key", "", "the `FILE` with the key of --tls-cert")
	f.StringVar(&r.serverName, "tls-server-name", "", "expect this `NAME` in TLS certificates, not each node's own")
	f.BoolVar(&r.tlsInsecure, "tls-insecure", false, "accept any TLS certificate; statements are still verified")
	f.StringVar(&r.tokenFile, "token-file", "", "send the bearer token in this `FILE` (or set READYD_TOKEN)")
	cmd.Flags().AddFlagSet(f)
	r.flags = f
}

// given reports whether other nodes were named.
func (r *remoteFlags) given() bool { return len(r.nodes)+len(r.nodesFiles) > 0 }

// stray refuses flags for other nodes when none is named. The list was probably
// an empty shell variable, and the local agent must not answer in its place.
func (r *remoteFlags) stray() (err error) {
	r.flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed && !r.given() {
			err = fmt.Errorf("--%s is for other nodes, but none is named; add --node or --nodes-file", f.Name)
		}
	})
	return err
}

// connect sets the goal's nodes, the local agent if none is named, and returns a client for them.
func (r *remoteFlags) connect(cmd *cobra.Command, a *app, g *readiness.Goal) (client *readiness.Client, err error) {
	if r.given() {
		client, g.Nodes, err = r.open(stdin(cmd))
		return client, err
	}
	if err := r.stray(); err != nil {
		return nil, err
	}
	if g.Count > 1 {
		return nil, errors.New("--count is for other nodes, but none is named; add --node or --nodes-file")
	}
	return a.localClient(g)
}

// localClient makes the local agent the goal's one node, and returns a client for it.
func (a *app) localClient(g *readiness.Goal) (*readiness.Client, error) {
	socket, err := filepath.Abs(a.socket())
	g.Nodes = []string{"unix:" + socket}
	return &readiness.Client{Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		// Which socket is the default depends on what is installed, and that may change meanwhile.
		return (&net.Dialer{}).DialContext(ctx, network, a.socket())
	}}, err
}

// open returns the addresses, and a client for them.
func (r *remoteFlags) open(input io.Reader) (*readiness.Client, []string, error) {
	var list nodes.List
	for _, address := range r.nodes {
		if err := list.Add(address, "--node"); err != nil {
			return nil, nil, fmt.Errorf("--node: %w", err)
		}
	}
	for _, path := range r.nodesFiles {
		var err error
		switch path {
		case "":
			err = errors.New("--nodes-file is empty; is a shell variable unset?")
		case "-":
			err = list.Read("standard input", input)
		default:
			err = list.AddFile(path)
		}
		if err != nil {
			return nil, nil, exitf(exitUsage, "%w", err)
		}
	}
	client := &readiness.Client{IgnoreNames: !r.matchNames, Dial: netclient.DialContext}
	var err error
	if client.Verifier, err = r.verifier(); err != nil {
		return nil, nil, err
	}
	if client.TLS, err = r.tlsConfig(); err != nil {
		return nil, nil, err
	}
	if client.Token, err = r.token(); err != nil {
		return nil, nil, err
	}
	return client, list.Addresses, nil
}

// tlsConfig returns nil if no TLS flag was given.
func (r *remoteFlags) tlsConfig() (*tls.Config, error) {
	for _, name := range []string{"tls-ca", "tls-cert", "tls-key", "tls-server-name"} {
		if f := r.flags.Lookup(name); f.Changed && f.Value.String() == "" {
			return nil, fmt.Errorf("--%s is empty; is a shell variable unset?", name)
		}
	}
	if !r.tls && !r.tlsInsecure && r.tlsCA+r.tlsCert+r.tlsKey+r.serverName == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: r.serverName, InsecureSkipVerify: r.tlsInsecure}
	if r.tlsCA != "" {
		var err error
		if config.RootCAs, err = readCAs(r.tlsCA); err != nil {
			return nil, err
		}
	}
	if (r.tlsCert == "") != (r.tlsKey == "") {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	if r.tlsCert != "" {
		pair, err := tls.LoadX509KeyPair(r.tlsCert, r.tlsKey)
		if err != nil {
			return nil, fmt.Errorf("cannot use --tls-cert with --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// token takes no flag of its own, which every user could read in the process list.
func (r *remoteFlags) token() (string, error) {
	if !r.flags.Changed("token-file") {
		return strings.TrimSpace(os.Getenv("READYD_TOKEN")), nil
	}
	data, err := readInput(r.tokenFile)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	token := strings.TrimSpace(text.Decode(data))
	if token == "" || strings.Contains(token, "\n") {
		return "", fmt.Errorf("--token-file: %s must hold the token, on one line", r.tokenFile)
	}
	return token, nil
}

func checkCount(cmd *cobra.Command, g readiness.Goal) error {
	if cmd.Flags().Changed("count") && g.Count < 1 {
		return errors.New("--count must be at least 1")
	}
	return nil
}

// exitCodeFor gives the exit code for the results of a wait or survey.
func exitCodeFor(tallies []readiness.Tally, verdict error) int {
	for _, t := range tallies {
		if len(t.Answers) == 1 && progress.IsLocal(t.Answers[0]) && errors.Is(t.Answers[0].Err, readiness.ErrNoRole) {
			return exitUsage
		}
	}
	return exitCodeOf(verdict)
}

// exitCodeOf gives the exit code for an error of the readiness package about another node.
func exitCodeOf(err error) int {
	switch progress.OutcomeOf(err) {
	case progress.Ready:
		return exitReady
	case progress.NotTrusted:
		return exitUntrusted
	case progress.Failed:
		return exitFailed
	case progress.Pending, progress.NoRole:
		return exitPending
	}
	return exitNoAnswer
}
