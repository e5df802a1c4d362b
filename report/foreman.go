package report

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/remote/netclient"
)

const (
	// loginPause keeps clear of Foreman's guard, which blocks an address, and so
	// every node behind it, after thirty failed logins in five minutes.
	loginPause = 5 * time.Minute
	// maxForemanReply leaves room for a host with two parameters for each of 1,000 roles.
	maxForemanReply = 16 << 20
)

// foreman is what both ways into Foreman share: the login, and the host.
type foreman struct {
	url      *url.URL
	client   *netclient.Client
	user     string
	password config.Secret
	host     string // "" for the node's name
	nodeName string // "" until the first statement

	refusedLogin [sha256.Size]byte
	refusedAt    time.Time
}

// foremanHost is the part of a host's record that readyd reads.
type foremanHost struct {
	Name     string `json:"name"`
	Certname string `json:"certname"`
}

func newForeman(t *config.Table, r *Report) {
	f := &foreman{host: strings.ToLower(t.String("host", ""))}
	f.url, f.client = readServer(t)
	f.user, f.password = readLogin(t)
	if t.Has("host") && !isHostName(f.host) {
		t.Errorf("host", `host must be the host's name in Foreman, as in "db1.example.com"`)
	}
	// People paste the address of the API as often as that of the server.
	f.url.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(f.url.Path, "/"), "/api/v2"), "/api")
	via := t.Choice("via", "parameters", "parameters", "facts")
	r.Destination = fmt.Sprint(f.url.Host, f.url.Path, " ", f.host, " ", via)
	r.Refresh, r.Timeout = 15*time.Minute, 30*time.Second // Foreman audits every write
	if via == "facts" {
		r.Sender, r.Whole, r.Timeout = newForemanFacts(t, f), true, 2*time.Minute
		if !t.Has("user") && !t.Has("password") && !t.Has("tls") {
			t.Errorf("user", `there is no login; add user and password, or a trusted host's tls = { cert = "FILE", key = "FILE" }`)
		}
		return
	}
	if !t.Has("user") && !t.Has("password") {
		t.Require("user", "password")
	}
	r.Sender = &foremanParameters{foreman: f, recheck: t.Duration("recheck", defaultRecheck, time.Millisecond), sent: map[string]foremanVerdict{}}
}

func isHostName(s string) bool {
	return strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == "" && strings.Trim(s, "0123456789.") != "" && len(s) <= 253
}

func (f *foreman) Close() { f.client.Close() }

// hostName returns the name of the host to write to.
func (f *foreman) hostName() (string, error) {
	name := strings.ToLower(cmp.Or(f.host, f.nodeName))
	if name == "" {
		return "", errors.New("with no role to report, the node's name is not known; set host")
	}
	if !isHostName(name) {
		return "", fmt.Errorf("the node's name, %q, cannot be that of a host in Foreman; set host", name)
	}
	return name, nil
}

// findHost makes sure that Foreman has a host of exactly this name. It takes an
// unknown "10-0-0-5.example.com" for host number 10, and an upload of facts
// creates a host that it does not know.
func (f *foreman) findHost(ctx context.Context, name string) (host foremanHost, err error) {
	reply, err := f.request(ctx, http.MethodGet, nil, "hosts", name)
	switch {
	case err != nil:
		return host, err
	case reply.Status == http.StatusNotFound:
		return host, fmt.Errorf("Foreman has no host %s that %s may see; check that the user is in the host's organization and location, that its filter for view_hosts covers the host, and host", name, f.user)
	case reply.Status != http.StatusOK:
		return host, f.refusal("read the host", reply)
	case json.Unmarshal(reply.Body, &host) != nil || host.Name == "":
		return host, fmt.Errorf("%s: the answer is not that of Foreman's API; check url", f.url.Host)
	case !strings.EqualFold(host.Name, name):
		return host, fmt.Errorf("Foreman has no host %s, and takes that name for another host; nothing was written, so check host", name)
	}
	return host, nil
}

// request calls the API. After a refused login it sends nothing for a while,
// unless the password changes.
func (f *foreman) request(ctx context.Context, method string, content any, path ...string) (netclient.Reply, error) {
	return f.requestURL(ctx, method, content, f.route(path...))
}

func (f *foreman) route(path ...string) *url.URL { return f.url.JoinPath("api").JoinPath(path...) }

func (f *foreman) requestURL(ctx context.Context, method string, content any, target *url.URL) (reply netclient.Reply, err error) {
	password, err := f.password.Value()
	if err != nil {
		return reply, err
	}
	header, login := http.Header{}, sha256.Sum256([]byte(password))
	if f.user != "" {
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(f.user+":"+password)))
	}
	if login == f.refusedLogin && time.Since(f.refusedAt) < loginPause {
		return reply, f.loginError()
	}
	var body []byte
	if content != nil {
		if body, err = json.Marshal(content); err != nil {
			return reply, err
		}
	}
	reply, err = f.client.Do(ctx, method, target, header, body, maxForemanReply)
	if reply.Status == http.StatusUnauthorized {
		f.refusedLogin, f.refusedAt = login, time.Now()
		return reply, f.loginError()
	}
	return reply, err
}

func (f *foreman) loginError() error {
	return fmt.Errorf("Foreman refused the login, or has blocked this address (401); it is tried again every %s, or once the password changes", text.Duration(loginPause))
}

// foremanFault is what can be told from an error's body. Its messages are
// translated and may repeat what was sent, so none is read but for a code.
type foremanFault struct {
	permissions []string // missing ones
	duplicate   bool
	code        string // as in "ERF42-9911"
}

func readFault(body []byte) (fault foremanFault) {
	var reply struct {
		Message string `json:"message"`
		Error   struct {
			Permissions []string `json:"missing_permissions"`
			Errors      struct {
				Name []any `json:"name"`
			} `json:"errors"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &reply) // a part of another shape leaves the others set
	for _, known := range []string{"view_hosts", "edit_hosts", "view_params", "create_params", "edit_params", "upload_facts"} {
		if slices.Contains(reply.Error.Permissions, known) {
			fault.permissions = append(fault.permissions, known)
		}
	}
	for _, known := range []string{inBuildMode, noOperatingSystem} {
		if strings.Contains(reply.Message, known) {
			fault.code = known
		}
	}
	fault.duplicate = len(reply.Error.Errors.Name) > 0
	return fault
}

const (
	inBuildMode       = "ERF42-9911"
	noOperatingSystem = "ERF42-3829"
)

// written returns nil if reply is Foreman's word that a write was done.
func (f *foreman) written(action string, reply netclient.Reply) error {
	switch {
	case reply.Status/100 != 2:
		return f.refusal(action, reply)
	case !json.Valid(reply.Body):
		return fmt.Errorf("cannot %s: the answer of %s is not that of Foreman's API", action, f.url.Host)
	}
	return nil
}

func (f *foreman) refusal(action string, reply netclient.Reply) error {
	fault, why := readFault(reply.Body), ""
	switch {
	case len(fault.permissions) > 0:
		why = "; the login needs the permission " + strings.Join(fault.permissions, ", ")
	case reply.Status == http.StatusForbidden:
		why = "; check the login and its permissions"
	case fault.code == inBuildMode:
		why = "; the host is in build mode (" + fault.code + ")"
	case fault.code == noOperatingSystem:
		why = "; it found no operating system in them (" + fault.code + ")"
	}
	return fmt.Errorf("cannot %s: %s answered %s%s", action, f.url.Host, netclient.Status(reply.Status), why)
}

func foremanHelp() config.Help {
	return config.Help{
		About: "Each role's verdict on the host's record in Foreman.",
		Example: `url = "https://foreman.example.com"
user = "readyd"
password = { file = "/etc/readyd/foreman-token" }`,
		Keys: map[string]string{
			"url":      "The server.",
			"host":     "The host's name in Foreman, usually its FQDN.",
			"user":     "The name to log in with.",
			"password": "That user's personal access token.",
			"tls":      "`true`, or a table that says whom to trust.",
			"via":      "Write host parameters, or upload facts, for which `timeout` is 2m.",
			"command":  "What prints the host's facts as JSON.",
			"recheck":  "How often to look whether the parameters were overwritten; each look is one read.",
		},
		Defaults: map[string]string{
			"host":    "the node's name",
			"command": "`puppet facts show --show-legacy --render-as json`",
		},
	}
}
