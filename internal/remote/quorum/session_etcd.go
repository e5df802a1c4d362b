package quorum

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

// etcdLogin keeps a token from run to run, since each login costs etcd a
// password hash and a write to its log.
type etcdLogin struct {
	server
	token, tokenSecret string
}

// etcdSession is an HTTP session that logs in to etcd's JSON gateway.
type etcdSession struct {
	*httpSession
	login *etcdLogin
}

func (l *etcdLogin) open(context.Context) (session, error) {
	h, err := openHTTP(l.server)
	if h.Password != l.tokenSecret {
		l.token, l.tokenSecret = "", h.Password
	}
	return etcdSession{h, l}, err
}

func (e etcdSession) ask(ctx context.Context, request string) (reply, error) {
	if strings.HasPrefix(request, "GET ") {
		return e.send(ctx, request, "", nil)
	}
	call := func() (reply, error) {
		header := http.Header{}
		if e.login.token != "" {
			header.Set("Authorization", e.login.token)
		}
		return e.send(ctx, request, "{}", header)
	}
	if e.login.token != "" {
		if r, err := call(); err != nil || r.status == http.StatusOK {
			return r, err
		}
		e.login.token = "" // it may have expired
	}
	refusal := e.RefusedLogin()
	if e.User != "" {
		r, err := e.authenticate(ctx)
		// A member that can grant no token is asked without one. Older versions
		// answer all the same, and say more about how it stands.
		switch {
		case err == nil, strings.Contains(r.body, "authentication is not enabled"):
		case strings.Contains(r.body, "no leader"):
			refusal = down{errors.New(etcdNoLeader)}
		case strings.Contains(r.body, "for learner"):
			refusal = down{errors.New(etcdLearner)}
		case strings.Contains(r.body, "authentication failed"):
			return r, refusal
		default:
			return r, err
		}
	}
	r, err := call()
	if err == nil && (r.status == http.StatusUnauthorized || strings.Contains(r.body, "user name is empty")) {
		err = refusal
	}
	return r, err
}

func (e etcdSession) authenticate(ctx context.Context) (reply, error) {
	const request = "POST /v3/auth/authenticate"
	login, _ := json.Marshal(map[string]string{"name": e.User, "password": e.Password})
	// Without this header, a member that has no leader waits for one.
	r, err := e.send(ctx, request, string(login), http.Header{"Grpc-Metadata-Hasleader": {"true"}})
	if err != nil {
		return r, err
	}
	if r.status != http.StatusOK {
		return r, wrongStatus(request, r.status)
	}
	var granted struct{ Token string }
	err = r.decode(request, &granted)
	e.login.token = granted.Token
	return reply{}, err // without the body, which holds the token
}
