//go:build e2e || soak

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

const twoRoles = "[role.web]\nsettle = 0\nprobe.p = { type = 'exec', command = 'true' }\n[role.db]\nprobe.p.type = 'mark'\n"

func TestFullAndReadOnlyDisk(t *testing.T) {
	for name, c := range map[string]struct{ fail, mend, message string }{
		"full":      {`! cat /dev/zero >"$0/filler"`, `rm "$0/filler"`, "no space left"},
		"read-only": {`mount --bind -o ro "$0" "$0"`, `umount "$0"`, "read-only file system"},
	} {
		t.Run(name, func(t *testing.T) {
			// The small disk exists only in a mount namespace, which a sleeping process holds.
			disk, dir := lab.Dir(t), lab.Dir(t)
			holder := lab.Host().Start(t, "unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=1m none "$0" && echo mounted && exec sleep 600`, disk)
			lab.Eventually(t, "the mount", func() error { return check(holder.Output() == "mounted\n", "it said %q", holder.Output()) })
			inside := func(args ...string) []string {
				return append([]string{"nsenter", "--mount", "--target", strconv.Itoa(holder.PID())}, args...)
			}
			agent := &lab.Agent{Node: lab.Host(), Socket: filepath.Join(dir, "sock")}
			serve := inside(lab.Binary(t), "serve", "--listen=", "--socket", agent.Socket, "--state-dir", disk,
				"--config", lab.WriteFile(t, filepath.Join(dir, "c.toml"), twoRoles))
			start := func() {
				agent.Process = lab.Host().Start(t, serve...)
				agent.Readyd(t, "wait", "web").Expect(t, 0)
			}
			start()
			agent.Readyd(t, "hold", "db").Expect(t, 0)
			agent.Readyd(t, "status", "db").Expect(t, 3)

			lab.Host().Run(t, inside("sh", "-c", c.fail, disk)...).Expect(t, 0)
			agent.Readyd(t, "hold", "web").Expect(t, 1, "nothing was changed", c.message)
			agent.Readyd(t, "release", "db").Expect(t, 1, c.message)
			agent.Readyd(t, "begin", "web", "--deployment", "v2").Expect(t, 1, c.message)
			agent.Readyd(t, "wait", "web", "--deployment", "v2", "--timeout", "3").Expect(t, 3)
			agent.Readyd(t, "status").Expect(t, 3, "web: ready", "db: pending (held)", "cannot store its state", c.message)
			agent.Kill()
			lab.Host().Run(t, serve...).Expect(t, 1, c.message)

			lab.Host().Run(t, inside("sh", "-c", c.mend, disk)...).Expect(t, 0)
			start()
			agent.Readyd(t, "status", "db").Expect(t, 3, "held")
		})
	}
}

func TestStateThatIsNotUnderstoodStopsTheAgent(t *testing.T) {
	agent := lab.Host().StartAgent(t, twoRoles)
	agent.Readyd(t, "hold", "web").Expect(t, 0)
	agent.Stop(t).Expect(t, 0)
	path := filepath.Join(agent.StateDir, "state.json")
	good, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for content, message := range map[string]string{string(good[:len(good)/2]): "is damaged", `{"format": 99}`: "from a newer readyd"} {
		lab.WriteFile(t, path, content)
		agent.Readyd(t, "serve", "--config", agent.ConfigDir, "--state-dir", agent.StateDir, "--listen=").Expect(t, 1, message)
		if now, _ := os.ReadFile(path); string(now) != content {
			t.Errorf("the file was overwritten with %s", now)
		}
	}
	lab.WriteFile(t, path, string(good))
	agent.Start(t)
	if s := agent.Statement(t, "web"); s.Reason != readiness.Held {
		t.Errorf("the restored state gave %s", s.Reason)
	}
}

func check(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
