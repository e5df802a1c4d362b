package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/operate/await"
	"github.com/readyd/readyd/internal/remote/etcd"
	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/readiness"
)

// etcdFlags say where etcd reports are. The --tls flags apply to etcd too.
type etcdFlags struct {
	endpoints                  []string
	prefix, user, passwordFile string

	flags *pflag.FlagSet
}

func (e *etcdFlags) add(cmd *cobra.Command) {
	e.flags = pflag.NewFlagSet("etcd", pflag.ContinueOnError)
	e.flags.StringArrayVar(&e.endpoints, "etcd", nil, "watch the nodes' reports in the etcd at this `URL` (repeatable)")
	e.flags.StringVar(&e.prefix, "etcd-prefix", etcd.DefaultPrefix, "the `PREFIX` that the reports use")
	e.flags.StringVar(&e.user, "etcd-user", "", "log in to etcd as this `USER`")
	e.flags.StringVar(&e.passwordFile, "etcd-password-file", "", "the `FILE` with that user's password (or set READYD_ETCD_PASSWORD)")
	cmd.Flags().AddFlagSet(e.flags)
}

func (e *etcdFlags) given() (given bool) {
	e.flags.VisitAll(func(f *pflag.Flag) { given = given || f.Changed })
	return given
}

func (w *waitCommand) etcdSource(cmd *cobra.Command) (await.Func, error) {
	switch err := w.checkEtcd(cmd); {
	case err != nil:
		return nil, err
	case w.goal.Count == 0:
		return nil, errors.New("--etcd needs --count N, since etcd cannot tell how many nodes there should be")
	case w.goal.Deployment == "":
		return nil, errors.New("--etcd needs --deployment ID, or the reports of the last deploy would count")
	}
	if cmd.Flags().Changed("max-age") {
		w.goal.MaxAge = max(w.goal.MaxAge, time.Nanosecond) // to Follow, 0 means any age
	}
	verifier, client, err := w.openEtcd()
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, g readiness.Goal) ([]readiness.Tally, error) {
		defer client.Close()
		show := g.Progress
		g.Progress = func(tallies []readiness.Tally) { show(w.etcd.explainEmpty(tallies)) }
		tallies, verdict := verifier.Follow(ctx, etcd.NewFeed(client, w.etcd.prefix, g.Roles), g)
		return w.etcd.explainEmpty(tallies), verdict
	}, nil
}

func (f *fleetFlags) checkEtcd(cmd *cobra.Command) error {
	switch {
	case len(f.etcd.endpoints) == 0:
		return errors.New("the --etcd-… flags need --etcd URL")
	case f.given() || cmd.Flags().Changed("token-file"):
		return errors.New("--etcd takes the place of --node, --nodes-file and --token-file; keep one way")
	case f.insistsOnNames():
		return errors.New("--etcd asks no host, so --match-names has no name to match; each node counts once, by its own signature")
	}
	return nil
}

func (f *fleetFlags) openEtcd() (*readiness.Verifier, *etcd.Client, error) {
	verifier, err := f.verifier()
	if err != nil {
		return nil, nil, err
	}
	secure, err := f.tlsConfig()
	if err != nil {
		return nil, nil, err
	}
	client, err := f.etcd.open(secure)
	return verifier, client, err
}

// explainEmpty gives a role with no report an answer that says where it was looked for.
func (e *etcdFlags) explainEmpty(tallies []readiness.Tally) []readiness.Tally {
	if tallies != nil && len(tallies) == 0 { // no role was named, and none was found
		why := "no key under " + e.prefix + "; check --etcd-prefix and the nodes' etcd reports"
		return []readiness.Tally{{Need: 1, Answers: []readiness.Answer{{Node: progress.AllNodes, Err: notCounted(why)}}}}
	}
	tallies = slices.Clone(tallies)
	for i, t := range tallies {
		if len(t.Answers) == 0 {
			why := "no key under " + etcd.Folder(e.prefix, t.Role) + "; check the role, --etcd-prefix and the nodes' etcd reports"
			tallies[i].Answers = []readiness.Answer{{Node: progress.AllNodes, Role: t.Role, Err: notCounted(why)}}
		}
	}
	return tallies
}

func (e *etcdFlags) open(secure *tls.Config) (*etcd.Client, error) {
	password, err := e.password()
	if err != nil {
		return nil, err
	}
	options := etcd.Options{
		TLS:  func(string) (*tls.Config, error) { return secure.Clone(), nil },
		User: e.user, Password: func() (string, error) { return password, nil },
	}
	if options.Endpoints, err = etcd.ParseEndpoints(e.endpoints, secure != nil); err != nil {
		return nil, fmt.Errorf("--etcd: %w", err)
	}
	return etcd.New(options), nil
}

// password takes no flag of its own, which every user could read in the process list.
func (e *etcdFlags) password() (string, error) {
	password, fromFile := os.Getenv("READYD_ETCD_PASSWORD"), e.flags.Changed("etcd-password-file")
	if fromFile {
		data, err := readInput(e.passwordFile)
		if err != nil {
			return "", fmt.Errorf("--etcd-password-file: %w", err)
		}
		password = strings.TrimRight(text.Decode(data), "\n")
	}
	switch {
	case e.user == "" && (fromFile || e.flags.Changed("etcd-user")):
		return "", errors.New("--etcd-user is missing or empty")
	case e.user != "" && password == "":
		return "", errors.New("--etcd-user needs a password, in --etcd-password-file or READYD_ETCD_PASSWORD")
	}
	return password, nil
}
