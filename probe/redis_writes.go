package probe

import (
	"context"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/remote/redisclient"
	"github.com/readyd/readyd/readiness"
)

// judgeWrites works out whether a master would answer a write with OOM or NOREPLICAS.
// Unlike MISCONF, neither shows in the answer to PING, and a probe must not write.
func (p *redisProbe) judgeWrites(ctx context.Context, conn *redisclient.Conn, info string) Result {
	if isOutOfMemory(info) {
		return p.fail("it is over maxmemory with nothing to evict, and refuses writes")
	}
	const tooFew = "it has fewer good replicas than min-replicas-to-write, and refuses writes"
	good, noMinimum := strconv.Atoi(redisField(info, "min_slaves_good_slaves"))
	switch {
	case noMinimum != nil:
		return Pass()
	case good == 0:
		return p.fail(tooFew)
	}
	// Every version knows the setting by this name.
	body, r := p.ask(ctx, conn, "CONFIG", "GET", "min-slaves-to-write")
	var setting []string
	if json.Unmarshal([]byte(body), &setting) != nil || len(setting) != 2 {
		if r.Outcome != readiness.Pass && r.Output == "" { // the connection broke
			return r
		}
		return Unknown("%s: cannot tell whether it takes writes; let the user run CONFIG GET, for min-replicas-to-write", p.server.Address)
	}
	if needed, err := strconv.Atoi(setting[1]); err != nil || good < needed {
		return p.fail(tooFew)
	}
	return Pass()
}

func isOutOfMemory(info string) bool {
	size := func(name string) int64 {
		n, _ := strconv.ParseInt(redisField(info, name), 10, 64)
		return n
	}
	if size("maxmemory") == 0 || size("used_memory")-size("mem_not_counted_for_evict") <= size("maxmemory") {
		return false
	}
	switch policy := redisField(info, "maxmemory_policy"); {
	case strings.HasPrefix(policy, "allkeys"):
		return !regexp.MustCompile(`(?m)^db\d+:keys=[1-9]`).MatchString(info)
	case strings.HasPrefix(policy, "volatile"):
		return !regexp.MustCompile(`(?m)^db\d+:.*\bexpires=[1-9]`).MatchString(info)
	}
	return true
}
