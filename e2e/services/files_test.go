//go:build e2e

package services

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

func TestFiles(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	sum := s.run(t, `mkdir -p /run/s/releases/1.4.2 /run/s/releases/1.4.1 /run/userdb; cd /run/s
		ln -s releases/1.4.2 current; ln -s releases/1.4.1 old; ln -s releases/1.5 next; mkfifo fifo
		printf '\357\273\277port = 80\r\ndebug = on\r\nrelease = 1.4.2\r\n' >conf; chmod 2640 conf; ln -s conf link
		echo '{"build": {"id": "1.4.2"}}' | iconv -t utf-16 >json; gzip -k json
		touch -d '2 hours ago' stale; touch -d tomorrow early; truncate -s 8M large
		echo '{"userName": "ldap", "uid": 61234, "gid": 61234}' >/run/userdb/ldap.user
		echo '{"groupName": "staffers", "gid": 61235}' >/run/userdb/staffers.group
		seq -s , 8000 2 9000 >ports; dd if=ports of=/proc/sys/net/ipv4/ip_local_reserved_ports bs=1M status=none
		chown 61234:61235 json; sha256sum large`).Expect(t, 0).Stdout[:64]
	const snapshot = "find /run/s -printf '%p %m %U %s %T@ %C@\n'"
	before := s.run(t, snapshot).Stdout
	const conf, current = "path = '/run/s/conf', ", "path = '/run/s/current', "
	s.sees(t, "type = 'file'",
		works("path = '/run/s/releases/${deployment}', kind = 'directory'"),
		clearlyNot("path = '/run/s/${deployment}'", "/run/s/1.4.2 does not exist"),
		clearlyNot(conf+"kind = 'directory'", "is a file, not a directory"),
		works("path = '/run/s/fifo', kind = 'fifo'"),
		broken("path = '/run/s/fifo', expect = 'x'", "not a regular file"),
		works("path = '/run/s/link', kind = 'symlink', mode = '2640', owner = 'root', group = 0, expect = 'port'"),
		clearlyNot(conf+"mode = '640'", "has mode 2640, not 0640"),
		broken("path = '/run/s/stale', mode = 0o644", `write mode = "0644"`),
		works("path = '/run/s/json', owner = 'ldap', group = 'staffers'"),
		clearlyNot(conf+"owner = 'ldap'", "the owner of /run/s/conf is 0, not ldap"),
		clearlyNot(conf+"group = 'nogroup'", "the group of"),
		cannotTell(conf+"owner = 'typo'", `there is no user "typo"`),
		works(current+"target = 'releases/${deployment}'"),
		works(current+"target = '/run/s/releases/${deployment}/'"),
		clearlyNot("path = '/run/s/old', target = 'releases/${deployment}'", "links to releases/1.4.1, not releases/1.4.2"),
		clearlyNot(conf+"target = 'conf'", "not a symlink"),
		broken("path = '/run/s/next', target = 'releases/1.5'", "something that does not exist"),
		works("path = '/run/s/large', sha256 = '"+strings.ToUpper(sum)+"'"),
		clearlyNot(conf+"sha256 = '"+sum+"'", "sha256"),
		works(conf+"expect = '^port = 80$', forbid = '^release = 1.4.1$'"),
		works(conf+"expect = '^release = ${deployment}$'"),
		clearlyNot(conf+"expect = '^port = 8$'", "does not match"),
		clearlyNot(conf+"forbid = '^debug = on$'", "forbidden"),
		broken("path = '/run/s/json.gz', forbid = 'build'", "not UTF-8 text"),
		broken("path = '/run/s/large', forbid = 'x'", "limit of 1 MiB"),
		works("path = '/run/s/json', json = { build.id = '${deployment}' }"),
		clearlyNot("path = '/run/s/json', json = { build.id = '1.4' }", "build.id in /run/s/json is not"),
		works("path = '/proc/sys/kernel/ostype', expect = '^Linux$'"),
		clearlyNot("path = '/proc/sys/net/ipv4/ip_local_reserved_ports', forbid = ',9000'", "forbidden"),
		works("path = '/run/s/stale', max_age = '3h'"),
		clearlyNot("path = '/run/s/stale', max_age = '1h'", "over max_age"),
		broken("path = '/run/s/early', max_age = '1h'", "in the future"),
	)
	s.sees(t, "type = 'exec'", works("user = 'ldap', command = 'id -u', expect = '^61234$'"))
	s.run(t, "chmod 700 /run/userdb").Expect(t, 0)
	s.seesThrough(t, "setpriv --reuid nobody --regid nogroup --clear-groups", "type = 'file'",
		cannotTell(conf+"forbid = 'x'", "permission denied"), cannotTell("path = '/run/userdb/gone'", "permission denied"))
	if after := s.run(t, snapshot).Stdout; after != before {
		t.Errorf("the files were\n%s\nand are\n%s", before, after)
	}
}

func TestDisks(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run(t, `mkdir /run/d; cd /run/d; mkdir 'my data' bare frozen full crowded covered covered/inner
		mount -t tmpfs -o size=10M none 'my data'; head -c 4M /dev/zero >'my data/file'; mkdir 'my data/sub'; ln -s '/run/d/my data' link
		mount -t tmpfs -o ro none frozen
		mount -t tmpfs -o size=1M none full; head -c 1M /dev/zero >full/file
		mount -t tmpfs -o nr_inodes=20 none crowded; (cd crowded; touch $(seq 18))
		mount -t tmpfs none covered/inner; mount -t tmpfs none covered; mkdir covered/inner`).Expect(t, 0)
	const snapshot, data = "find /run/d -printf '%p %T@ %C@\n'; df --output=used,iused '/run/d/my data'", "path = '/run/d/my data', "
	before := s.run(t, snapshot).Stdout
	sights := []sight{
		works(data + "mounted = true, writable = true, min_free = '6MiB'"),
		works("path = '/run/d/link/', mounted = true, min_free = '60%'"),
		works("path = '/run/d/link/sub', writable = true, min_free = 0.5"),
		clearlyNot(data+"min_free = '7MiB'", "has 6 MiB free, under min_free = 7 MiB"),
		clearlyNot(data+"min_free = '61%'", "has 60% free"),
		clearlyNot("path = '/run/d/crowded', min_free = '10%'", "only 5% of its inodes"),
		works("path = '/run/d/crowded', min_free = '1MiB'"),
		clearlyNot("path = '/run/d/bare', mounted = true", "nothing is mounted"),
		clearlyNot("path = '/run/d/covered/inner', mounted = true", "nothing is mounted"),
		clearlyNot("path = '/run/d/gone'", "does not exist"),
		clearlyNot("path = '/run/d/frozen', writable = true", "read-only"),
		clearlyNot("path = '/run/d/full', writable = true", "full"),
	}
	s.sees(t, "type = 'disk'", sights...)
	// The same, from a namespace where mounts are added, hidden and made read-only.
	s.seesThrough(t, `unshare --mount sh -ec 'mount -t tmpfs -o ro none /run/d; mkdir /run/own; exec "$@"' -`, "type = 'disk'", sights...)
	if after := s.run(t, snapshot).Stdout; after != before {
		t.Errorf("the disks were\n%s\nand are\n%s", before, after)
	}
}

func TestFileAndDiskOnADeadMount(t *testing.T) {
	t.Parallel()
	node, dir := lab.Isolated(t).PrivateMounts(t), lab.Dir(t)
	file := lab.WriteFile(t, filepath.Join(dir, "file"), "beneath")
	revive := lab.DeadMount(t, node, dir)
	config := func(timeout string) string {
		return fmt.Sprintf(`[role.r]
			settle = 0
			probe.file = { type = "file", path = %q, expect = "beneath", timeout = %[2]q, retry = "10ms" }`, file, timeout)
	}
	// As process 1 of its own namespace, readyd is the host whose mount is dead.
	both := lab.WriteFile(t, filepath.Join(lab.Dir(t), "r.toml"), config("1s")+fmt.Sprintf("\nprobe.disk = { type = 'disk', path = %q, timeout = 1 }", dir))
	node.Run(t, "unshare", "--pid", "--fork", "--mount-proc", lab.Binary(t), "check", "--config", both).
		Expect(t, 1, file+": the file system does not answer", dir+": the file system does not answer")

	agent := node.StartAgent(t, config("50ms"))
	stuck := func() (n int) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/wchan", agent.PID()))
		for _, thread := range threads {
			if wait, _ := os.ReadFile(thread); strings.Contains(string(wait), "fuse") {
				n++
			}
		}
		return n
	}
	awaitCount(t, "stuck threads", 1, stuck)
	lab.Consistently(t, time.Second, "a single stuck thread", func() error {
		if n := stuck(); n > 1 || agent.Statement(t, "r").State == readiness.Ready {
			return fmt.Errorf("%d are stuck, or the role is ready", n)
		}
		return nil
	})
	revive()
	agent.Await(t, "r", readiness.Ready)
}
