package report

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/readyd/readyd/internal/names"
	"github.com/readyd/readyd/internal/netclient"
	"github.com/readyd/readyd/readiness"
)

const (
	plainParameter  = "readyd_"
	signedParameter = "signed_readyd_"
)

// foremanParameters keeps two host parameters per role: the JWS, and
// STATE:DEPLOYMENT for searches.
type foremanParameters struct {
	*foreman
	confirmed string // the host's name, once Foreman has shown that it knows it
}

func (f *foremanParameters) Send(ctx context.Context, messages []Message) error {
	s := messages[0].Statement
	f.nodeName = s.Node.Name
	host, err := f.hostName()
	if err != nil {
		return err
	}
	// A name that begins like a number would lead to another host the moment
	// that this one is deleted, so it is never taken on trust.
	if host != f.confirmed || host[0] >= '0' && host[0] <= '9' {
		if _, err := f.findHost(ctx, host); err != nil {
			return err
		}
		f.confirmed = host
	}
	// The proof goes first, so that whoever finds "ready" can verify it. But a
	// retraction must not wait for its proof.
	err = f.set(ctx, host, signedParameter+s.Role, s.JWS)
	if err == nil || s.State != readiness.Ready {
		err = cmp.Or(err, f.set(ctx, host, plainParameter+s.Role, string(s.State)+":"+s.Deployment))
	}
	if err != nil {
		f.confirmed = ""
	}
	return err
}

// Sweep matters most here, since a search in Foreman knows nothing of expiry.
func (f *foremanParameters) Sweep(ctx context.Context, keep func(string) bool) (swept []string, err error) {
	name, err := f.hostName()
	if err != nil {
		return nil, err
	}
	host, err := f.findHost(ctx, name)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, p := range host.Parameters {
		values[p.Name], _ = p.Value.(string)
	}
	for _, p := range host.Parameters {
		role, ours := strings.CutPrefix(p.Name, plainParameter)
		deployment, ready := strings.CutPrefix(values[p.Name], string(readiness.Ready)+":")
		if !ours || !ready || names.Check(role) != nil || values[signedParameter+role] == "" || keep(role) {
			continue
		}
		if names.CheckID("deployment id", deployment) != nil {
			deployment = "" // values are rendered as ERB, so nothing unchecked goes back
		}
		if err = f.set(ctx, name, signedParameter+role, string(readiness.Removed)); err == nil {
			err = f.set(ctx, name, p.Name, string(readiness.Pending)+":"+deployment)
		}
		if err != nil {
			return swept, err
		}
		swept = append(swept, role)
	}
	return swept, nil
}

// set updates a parameter, or else creates it.
func (f *foremanParameters) set(ctx context.Context, host, name, value string) error {
	type fields = map[string]string
	update := func() (netclient.Reply, error) {
		return f.request(ctx, http.MethodPut, map[string]fields{"parameter": {"value": value}}, "hosts", host, "parameters", name)
	}
	reply, err := update()
	if reply.Status == http.StatusNotFound {
		content := map[string]fields{"parameter": {"name": name, "value": value, "parameter_type": "string"}}
		reply, err = f.request(ctx, http.MethodPost, content, "hosts", host, "parameters")
		if reply.Status == http.StatusInternalServerError || reply.Status == http.StatusUnprocessableEntity && readFault(reply.Body).duplicate {
			// Perhaps something else has just created it.
			if again, failure := update(); again.Status != http.StatusNotFound || reply.Status != http.StatusInternalServerError {
				reply, err = again, failure
			}
		}
	}
	switch {
	case err != nil:
		return err
	case reply.Status == http.StatusNotFound:
		return fmt.Errorf("cannot set %s: Foreman has no host %s, or %s lacks one of view_hosts, edit_hosts, create_params and edit_params on it", name, host, f.user)
	}
	return f.written("set "+name, reply)
}
