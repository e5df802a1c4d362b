package probe

import (
	"context"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/internal/remote/redisclient"
	"github.com/readyd/readyd/readiness"
)

// redisProbe passes when Redis or Valkey serves the data that it should have.
type redisProbe struct {
	server *server
	role   string // master, replica or ""
}

func redisHelp() config.Help {
	return config.Help{
		About:   "Redis or Valkey has loaded its data, a master takes writes, and a replica is in step.",
		Example: `role = "replica"`,
		Keys: map[string]string{
			"role": "The role that it must have.",
		},
		Defaults: map[string]string{
			"role":    "either",
			"address": "`127.0.0.1:6379`",
		},
	}
}

func newRedis(k *Keys) Checker {
	if k.Has("user") {
		k.Require("user", "password")
	}
	role := k.Choice("role", "", "master", "primary", "replica", "slave")
	return &redisProbe{k.server(netclient.Options{Port: "6379", Login: true}), redisRole(role)}
}

func redisRole(word string) string {
	return map[string]string{"master": "master", "primary": "master", "replica": "replica", "slave": "replica"}[word]
}

func (p *redisProbe) Check(ctx context.Context, _ Input) Result {
	conn, err := redisclient.Dial(ctx, p.server.Access)
	if err != nil {
		return p.failure(ctx, err)
	}
	defer conn.Close()
	// INFO is answered in any state, and PING only when commands are.
	info, r := p.ask(ctx, conn, "INFO")
	if r.Outcome != readiness.Pass {
		return r
	}
	r = p.judge(info)
	if r.Outcome != readiness.Pass {
		return r
	}
	if commands := p.judgeCommands(ctx, conn, info); commands.Outcome != readiness.Pass {
		return commands
	}
	if r.Values["role"] == "master" {
		return overrule(r, p.judgeWrites(ctx, conn, info))
	}
	return r
}

// judgeCommands passes if the server, and its cluster if it has one, carries out commands.
func (p *redisProbe) judgeCommands(ctx context.Context, conn *redisclient.Conn, info string) Result {
	pong, r := p.ask(ctx, conn, "PING")
	switch {
	case r.Outcome != readiness.Pass:
		return r
	case pong != "PONG":
		return p.fail("the answer to PING could not be understood")
	case redisField(info, "cluster_enabled") != "1":
		return r
	}
	cluster, r := p.ask(ctx, conn, "CLUSTER", "INFO")
	if r.Outcome == readiness.Pass && redisField(cluster, "cluster_state") != "ok" {
		return p.fail("its cluster is down, so it refuses commands")
	}
	return r
}

func (p *redisProbe) judge(info string) (r Result) {
	field := func(name string) string { return redisField(info, name) }
	role := redisRole(field("role"))
	switch {
	case field("sentinel_masters") != "":
		return p.fail("it is a Sentinel, which holds no data; use a quorum probe")
	case role == "" || field("loading") == "":
		return p.fail("the answer to INFO could not be understood")
	case field("loading") != "0" || field("async_loading") == "1":
		r = p.fail("it is still loading its data")
	case p.role != "" && role != p.role:
		r = No("%s: it is a %s, not a %s", p.server.Address, role, p.role)
	case role == "replica" && field("master_sync_in_progress") != "0":
		r = p.fail("the replica is still receiving its master's data")
	case role == "replica" && field("master_link_status") != "up":
		r = p.fail("the replica's link to its master is down")
	default:
		r = Pass()
	}
	return withValue(r, "role", role)
}

func redisField(info, name string) string {
	_, rest, _ := strings.Cut("\n"+info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// ask passes if the command was carried out.
func (p *redisProbe) ask(ctx context.Context, conn *redisclient.Conn, command ...string) (body string, r Result) {
	answer, err := conn.Ask(command...)
	if err != nil {
		return "", p.failure(ctx, err)
	}
	if !answer.Failed {
		return answer.Body, Pass()
	}
	switch code, _, _ := strings.Cut(answer.Body, " "); code {
	case "BUSY":
		r = p.fail("it is busy with a script, and refuses commands")
	case "MISCONF":
		r = p.fail("it cannot save to disk, and refuses writes")
	case "NOPERM":
		r = Unknown("%s: the user may not run %s", p.server.Address, strings.Join(command, " "))
	default:
		r = p.fail("it answered " + strings.Join(command, " ") + " with an error")
	}
	r.Output = answer.Body
	return "", r
}

func (p *redisProbe) fail(phrase string) Result { return Fail("%s: %s", p.server.Address, phrase) }

func (p *redisProbe) failure(ctx context.Context, err error) Result {
	if refused := redisclient.Explain(p.server.Server, err); refused != nil {
		return Fail("%v", refused)
	}
	r := p.server.failure(ctx, err)
	r.clearNo = r.clearNo && p.role == "" // a dead server does not show that it has the other role
	return r
}
