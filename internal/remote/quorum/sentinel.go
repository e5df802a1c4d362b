package quorum

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"unicode"

	"github.com/readyd/readyd/config"
)

// sentinel counts the Sentinels that watch one master. It does not take the
// word of CKQUORUM, which is OK with every Redis server dead, nor the number in
// INFO, which includes dead Sentinels.
type sentinel struct{ master string }

// sentinelRecord alternates names and values.
type sentinelRecord []string

func (r sentinelRecord) get(name string) string {
	for pair := range slices.Chunk(r, 2) {
		if len(pair) == 2 && pair[0] == name {
			return pair[1]
		}
	}
	return ""
}

func (r sentinelRecord) flagged(flags ...string) bool {
	return slices.ContainsFunc(strings.Split(r.get("flags"), ","), func(f string) bool { return slices.Contains(flags, f) })
}

func (r sentinelRecord) down() bool { return r.flagged("s_down", "o_down", "disconnected") }

func newSentinel(t *config.Table) system {
	t.Require("master")
	if t.Has("user") {
		t.Require("password")
	}
	s := sentinel{master: t.String("master", "")}
	if strings.ContainsFunc(s.master, unicode.IsSpace) {
		t.Errorf("master", "master must be the name after `sentinel monitor` in sentinel.conf, which has no spaces")
	}
	return readServer(t, "26379", false).system(server.openRedis, s.look)
}

func (s sentinel) look(ask asker) (view, error) {
	var master sentinelRecord
	if err := s.query(ask, "SENTINEL MASTER", &master); err != nil {
		return view{}, err
	}
	quorum, ok := number(master.get("quorum"))
	if !ok || !master.flagged("master") || master.get("ip") == "" || master.get("port") == "" {
		return view{}, unreadableAnswer("SENTINEL MASTER")
	}
	var others []sentinelRecord
	if err := s.query(ask, "SENTINEL SENTINELS", &others); err != nil {
		return view{}, err
	}
	info, err := ask("INFO sentinel")
	if err == nil && info.status == redisError {
		err = s.refusal("INFO", info.body)
	}
	state := fields(info.body, ":")
	if err := cmp.Or(err, require("INFO", state, "sentinel_tilt")); err != nil {
		return view{}, err
	}
	v := view{live: 1, extra: map[string]string{"master": net.JoinHostPort(master.get("ip"), master.get("port"))}}
	for _, other := range others {
		if other.get("flags") == "" {
			return view{}, lacking("SENTINEL SENTINELS", "flags")
		}
		if other.flagged("sentinel") && !other.down() {
			v.live++
		}
	}
	// A failover needs the configured quorum, and a majority of all Sentinels ever seen.
	voters := max(quorum, majority(len(others)+1))
	switch {
	case master.down():
		v.trouble = "the master is down"
	case master.flagged("failover_in_progress"):
		v.trouble = "a failover is in progress"
	case state["sentinel_tilt"] != "0":
		v.trouble = "in TILT mode after a stall or a clock step"
	case v.live < voters:
		v.trouble = fmt.Sprintf("a failover would need %d Sentinels", voters)
	}
	return v, nil
}

func (s sentinel) query(ask asker, command string, into any) error {
	r, err := ask(command + " " + s.master)
	switch {
	case err != nil:
		return err
	case r.status == redisError:
		return s.refusal(command, r.body)
	case json.Unmarshal([]byte(r.body), into) != nil:
		return unreadableAnswer(command)
	}
	return nil
}

func (s sentinel) refusal(command, line string) error {
	switch {
	case strings.HasPrefix(line, "NOPERM"):
		return fmt.Errorf("the account may not run %s", command)
	case strings.HasPrefix(line, "ERR No such master"):
		return down{fmt.Errorf("this Sentinel watches no master called %s", s.master)}
	case strings.HasPrefix(line, "ERR unknown command"):
		return errors.New("the server is not a Sentinel; check the port in address")
	case strings.HasPrefix(line, "DENIED"):
		return errors.New("the server is in protected mode, and refuses this client")
	}
	return fmt.Errorf("%s gave an error", command)
}
