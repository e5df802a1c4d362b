package report

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/readiness"
)

const (
	plainParameter  = "readyd_"
	signedParameter = "signed_readyd_"
	// defaultRecheck leaves time for the requests within a minute.
	defaultRecheck = 50 * time.Second
)

// foremanParameters keeps two host parameters per role: the JWS, and
// STATE:DEPLOYMENT for searches.
type foremanParameters struct {
	*foreman
	confirmed string // the host's name, once Foreman has shown that it knows it
	recheck   time.Duration
	// sent holds what each role's parameters should be. Saving the host's form in Foreman
	// writes back all the values that it had when it was opened.
	sent map[string]foremanVerdict
}

// foremanVerdict is the values of one role's two parameters.
type foremanVerdict struct{ plain, signed string }

func (v foremanVerdict) ready() bool { return strings.HasPrefix(v.plain, string(readiness.Ready)+":") }

func (f *foremanParameters) Send(ctx context.Context, messages []Message) error {
	s := messages[0].Statement
	verdict := foremanVerdict{string(s.State) + ":" + s.Deployment, s.JWS}
	f.nodeName, f.sent[s.Role] = s.Node.Name, verdict
	if s.Reason == readiness.Removed {
		delete(f.sent, s.Role) // another report may take the role over
	}
	host, err := f.confirmHost(ctx)
	if err != nil {
		return err
	}
	return f.write(ctx, host, s.Role, verdict)
}

func (f *foremanParameters) confirmHost(ctx context.Context) (string, error) {
	host, err := f.hostName()
	// A name that begins like a number would lead to another host the moment
	// that this one is deleted, so it is never taken on trust.
	if err == nil && (host != f.confirmed || host[0] >= '0' && host[0] <= '9') {
		if _, err = f.findHost(ctx, host); err == nil {
			f.confirmed = host
		}
	}
	return host, err
}

func (f *foremanParameters) write(ctx context.Context, host, role string, v foremanVerdict) error {
	// The proof goes first, so that whoever finds "ready" can verify it. But a
	// retraction must not wait for its proof.
	err := f.set(ctx, host, signedParameter+role, v.signed)
	if err == nil || !v.ready() {
		err = cmp.Or(err, f.set(ctx, host, plainParameter+role, v.plain))
	}
	if err != nil {
		f.confirmed = ""
	}
	return err
}

// Recheck says how often to sweep.
func (f *foremanParameters) Recheck() time.Duration { return f.recheck }

// Sweep matters most here, since a search in Foreman knows nothing of expiry.
func (f *foremanParameters) Sweep(ctx context.Context, keep func(string) bool) (swept []string, err error) {
	host, err := f.confirmHost(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(f.sent, func(role string, _ foremanVerdict) bool { return !keep(role) })
	values, err := f.read(ctx, host)
	if errors.Is(err, errMayNotRead) {
		// Foreman audits no write that changes nothing.
		for role, verdict := range f.sent {
			if !verdict.ready() {
				err = cmp.Or(f.write(ctx, host, role, verdict), err)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	stale := f.stale(values, keep)
	for _, role := range slices.Sorted(maps.Keys(stale)) {
		if failed := f.write(ctx, host, role, stale[role]); failed == nil {
			swept = append(swept, role)
		} else {
			err = failed
		}
	}
	return swept, err
}

// stale returns what to write for each role whose parameters say something else.
func (f *foremanParameters) stale(values map[string]string, keep func(string) bool) map[string]foremanVerdict {
	stale := map[string]foremanVerdict{}
	for role, verdict := range f.sent {
		if verdict != (foremanVerdict{values[plainParameter+role], values[signedParameter+role]}) {
			stale[role] = verdict
		}
	}
	for name, value := range values {
		role, ours := strings.CutPrefix(name, plainParameter)
		deployment, ready := strings.CutPrefix(value, string(readiness.Ready)+":")
		if !ours || !ready || names.Check(role) != nil || values[signedParameter+role] == "" || keep(role) {
			continue
		}
		if names.CheckID("deployment id", deployment) != nil {
			deployment = "" // values are rendered as ERB, so nothing unchecked goes back
		}
		stale[role] = foremanVerdict{string(readiness.Pending) + ":" + deployment, string(readiness.Removed)}
	}
	return stale
}

var errMayNotRead = errors.New(`the login needs the permission view_params, or an old "ready" that is put back may go unseen`)

// read asks for readyd's parameters alone, which costs Foreman far less than the host's whole record.
func (f *foremanParameters) read(ctx context.Context, host string) (map[string]string, error) {
	target := f.route("hosts", host, "parameters")
	target.RawQuery = url.Values{"search": {"name ~ " + plainParameter}, "per_page": {"100000"}}.Encode()
	reply, err := f.requestURL(ctx, http.MethodGet, nil, target)
	var list struct {
		Results []struct {
			Name  string `json:"name"`
			Value any    `json:"value"`
		} `json:"results"`
	}
	switch {
	case err != nil:
		return nil, err
	case reply.Status == http.StatusForbidden:
		return nil, errMayNotRead
	case reply.Status != http.StatusOK:
		f.confirmed = ""
		return nil, f.refusal("read the parameters", reply)
	case json.Unmarshal(reply.Body, &list) != nil || list.Results == nil:
		return nil, fmt.Errorf("%s: the answer is not that of Foreman's API; check url", f.url.Host)
	}
	values := map[string]string{}
	for _, p := range list.Results {
		values[p.Name], _ = p.Value.(string)
	}
	return values, nil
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
