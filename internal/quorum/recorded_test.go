package quorum

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/readyd/readyd/config"
)

// load reads a quorum probe's keys as the agent would.
func load(t testing.TB, keys string) (c *Cluster, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "readyd.toml")
	if err := os.WriteFile(path, []byte("[role.r.probe.p]\n"+keys), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = config.Load(path, func(all *config.Config) { c = New(all.Roles[0].Probes[0].Table) })
	return c, err
}

// cluster returns a probe of a system, with its required keys and more.
func cluster(t testing.TB, system, keys string) *Cluster {
	t.Helper()
	if !strings.Contains(keys, "size =") {
		keys += "\nsize = 3"
	}
	keys += map[string]string{
		"galera": "\nuser = 'u'", "rabbitmq": "\nuser = 'u'\npassword = 'p'", "sentinel": "\nmaster = 'cache'",
	}[system]
	c, err := load(t, fmt.Sprintf("system = %q\n%s", system, keys))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// recording is a session that plays back what a real server answered. In
// testdata/SYSTEM, each reply follows a line "-- REQUEST | STATUS TIME --".
type recording map[string]reply

func parseRecording(data string) recording {
	all := recording{}
	for _, file := range txtar.Parse([]byte(data)).Files {
		request, numbers, _ := strings.Cut(file.Name, " | ")
		r := reply{body: strings.TrimSuffix(string(file.Data), "\n")}
		_, _ = fmt.Sscan(numbers, &r.status, &r.time)
		all[request] = r
	}
	return all
}

func (all recording) ask(_ context.Context, request string) (reply, error) {
	r, ok := all[request]
	if !ok {
		return r, fmt.Errorf("no reply to %s was recorded", request)
	}
	return r, nil
}

func (recording) close() {}

func (all recording) playTo(c *Cluster) Result {
	c.system.open = func(context.Context) (session, error) { return all, nil }
	return c.Check(context.Background())
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func recorded(t testing.TB, name string) string {
	t.Helper()
	return readFile(t, filepath.Join("testdata", name+".txt"))
}

func TestRecordedReplies(t *testing.T) {
	// An edit makes a state that is hard to bring about from one that was recorded.
	type edit [2]string
	for _, c := range []struct {
		file, keys string
		edit       edit
		// want starts the outcome and cause. An empty value must be absent.
		want, values string
	}{
		{file: "galera/healthy", want: "pass", values: "members=3 weight=3"},
		{file: "galera/healthy", keys: "size = 2", want: "pass", values: "members=3"},
		{file: "galera/one-down", want: "pass", values: "members=2"},
		{file: "galera/one-down", keys: "size = 4", want: "fail only 2 of 4 members, and 3 are needed"},
		{file: "galera/non-primary", keys: "min = 1", want: "fail non-Primary, 1 of 3 members"},
		{file: "galera/alone", want: "fail only 1 of 3 members, and 2 are needed"},
		{file: "galera/alone", keys: "min = 1", want: "pass"},
		{file: "galera/donor", want: "fail a donor or desynced"},
		{file: "galera/donor", keys: "allow_donor = true", want: "pass"},
		{file: "galera/donor", keys: "allow_donor = true", edit: edit{"rejects_queries\tOFF", "rejects_queries\tON"}, want: "fail a donor that rejects"},
		{file: "galera/rejecting", want: "fail rejecting queries"},
		{file: "galera/weighted", keys: "size = 7", want: "fail only 3 of 7", values: "weight=7"},
		{file: "galera/weighted", keys: "min_weight = 8", want: "fail the weight is 7 and min_weight is 8"},
		{file: "galera/weighted", keys: "min_weight = 1", edit: edit{"wsrep_cluster_weight", "x"}, want: "fail min_weight is set, but"},
		{file: "galera/healthy", edit: edit{"local_state\t4", "local_state\t3"}, want: "fail still catching up"},
		{file: "galera/healthy", edit: edit{"local_state\t4", "local_state\t0"}, want: "fail not synced"},
		{file: "galera/healthy", edit: edit{"wsrep_ready\tON", "wsrep_ready\tOFF"}, want: "fail not accepting queries"},
		{file: "galera/healthy", edit: edit{"wsrep_connected\tON", "wsrep_connected\tOFF"}, want: "fail disconnected"},
		{file: "galera/healthy", edit: edit{"wsrep_on\tON", "wsrep_on\tOFF"}, want: "fail Galera replication is off", values: "members="},
		{file: "galera/healthy", edit: edit{"wsrep_on\tON", "pxc_maint_mode\tDISABLED"}, want: "pass"},
		{file: "galera/healthy", edit: edit{"wsrep_on\tON", "pxc_maint_mode\tSHUTDOWN"}, want: "fail in maintenance"},
		{file: "galera/healthy", edit: edit{"conf_id\t", "conf_id\t1844674407370955161"}, want: "pass"},
		{file: "galera/healthy", edit: edit{"cluster_size\t3", "cluster_size\t-3"}, want: "unknown the answer to SHOW STATUS"},
		{file: "galera/healthy", edit: edit{"10.77.0.2:0", "AUTO"}, want: "pass", values: "membership="},
		{file: "galera/alone", keys: "min = 1", edit: edit{"10.77.0.2:0", "127.0.0.1:3306"}, want: "pass", values: "membership="},

		{file: "etcd/healthy", want: "pass", values: "members=3 cluster_id=fb2a1dda88565b"},
		{file: "etcd/one-down", want: "pass", values: "members=2"},
		{file: "etcd/no-leader", keys: "min = 1", want: "fail no leader, 1 of 3 members"},
		{file: "etcd/leader-lost", want: "fail a read through the leader failed"},
		{file: "etcd/alone", want: "fail only 1 of 3"},
		{file: "etcd/learner", keys: "min = 1", want: "fail a learner", values: "members="},
		{file: "etcd/with-learner", keys: "size = 4\nmin = 4", want: "fail only 3 of 4"},
		{file: "etcd/no-space", keys: "size = 1", want: "fail the NOSPACE alarm"},
		{file: "etcd/healthy", edit: edit{"etcd_server_has_leader", "other"}, want: "unknown the answer to GET /metrics"},
		{file: "etcd/healthy", edit: edit{"status | 200", "status | 404"}, want: "unknown POST /v3/maintenance/status gave status 404"},
		{file: "etcd/healthy", edit: edit{`"health":"true"`, `"health":"false"`}, want: "unknown the answer to GET /health"},

		{file: "zookeeper/leader", want: "pass", values: "members=3 mode=leader cluster_id="},
		{file: "zookeeper/leader-one-down", keys: "min = 3", want: "fail only 2 of 3"},
		{file: "zookeeper/leader", keys: "min = 3", edit: edit{"non_voting_followers\t0", "non_voting_followers\t1"}, want: "fail only 2 of 3"},
		{file: "zookeeper/leader-without-mntr", want: "pass", values: "members="},
		{file: "zookeeper/follower", want: "pass", values: "members="},
		{file: "zookeeper/follower", keys: "min = 3", want: "unknown cannot tell whether 3 of 3 members live"},
		{file: "zookeeper/follower", keys: "size = 5", want: "unknown cannot tell whether 3 of 5 members live"},
		{file: "zookeeper/follower", edit: edit{"\nversion=", "\ngroup.1=1:2:3\nversion="}, want: "unknown cannot tell"},
		{file: "zookeeper/follower", edit: edit{"Mode: follower", "Mode: standalone"}, want: "fail only 1 of 3"},
		{file: "zookeeper/follower", edit: edit{"Mode: follower", "Mode: read-only"}, want: "fail read-only"},
		{file: "zookeeper/no-quorum", keys: "min = 1", want: "fail not in a quorum", values: "members="},
		{file: "zookeeper/refused", want: "unknown reading /zookeeper/config was refused"},

		{file: "corosync/alone", keys: "size = 1", want: "pass", values: "members=1 cluster_id=shop"},
		{file: "corosync/alone", want: "fail only 1 of 3"},
		{file: "corosync/alone", edit: edit{"Total votes:      1", "Total votes:      3"}, want: "fail only 1 of 3"},
		{file: "corosync/not-quorate", keys: "min = 1", want: "fail not quorate, 1 of 3 members"},
		{file: "corosync/stopped", want: "unknown corosync-quorumtool exited 1"},

		{file: "pacemaker/alone", keys: "size = 1", want: "pass", values: "members=1 cluster_id=shop leader=ha1"},
		{file: "pacemaker/alone", want: "fail only 1 of 3"},
		{file: "pacemaker/alone", edit: edit{`"ha2" id="2" online="false"`, `"ha2" id="2" online="true" type="remote"/><x`}, want: "fail only 1 of 3"},
		{file: "pacemaker/alone", keys: "min = 1", edit: edit{`shutdown="false"`, `shutdown="true"`}, want: "fail this node is not online"},
		{file: "pacemaker/no-quorum", keys: "min = 1", want: "fail in a partition without quorum"},
		{file: "pacemaker/no-dc", keys: "min = 1", want: "fail no designated controller"},
		{file: "pacemaker/standby", keys: "size = 1", want: "fail on standby"},
		{file: "pacemaker/standby", keys: "size = 1\nallow_standby = true", want: "pass"},
		{file: "pacemaker/stopped", want: "unknown crm_mon: pacemaker is not running"},
		{file: "pacemaker/refused", want: "unknown crm_mon: this user may not ask"},

		{file: "rabbitmq/healthy", want: "pass", values: "members=3"},
		{file: "rabbitmq/healthy", edit: edit{`"partitions":[]`, `"partitions":null`}, want: "pass"},
		{file: "rabbitmq/healthy", edit: edit{`"partitions":[]`, `"partitions":["rabbit@b"]`}, want: "fail the cluster has not recovered"},
		{file: "rabbitmq/healthy", edit: edit{`"disk_free_alarm":false`, `"disk_free_alarm":true`}, want: "fail a disk alarm"},
		{file: "rabbitmq/healthy", edit: edit{`"node":"rabbit@`, `"node":"other@`}, want: "fail this node is not running"},
		{file: "rabbitmq/one-down", want: "pass", values: "members=2"},
		{file: "rabbitmq/two-down", want: "fail only 1 of 3"},
		{file: "rabbitmq/memory-alarm", want: "fail a memory alarm"},
		{file: "rabbitmq/healthy", edit: edit{`"running":true`, `"running":true,"being_drained":true`}, want: "fail in maintenance mode"},
		{file: "rabbitmq/no-tag", want: "unknown the account may not list nodes"},

		{file: "sentinel/healthy", want: "pass", values: "members=3 master=10.77.0.1:6379 cluster_id="},
		{file: "sentinel/healthy", edit: edit{"sentinel_tilt:0", "sentinel_tilt:1"}, want: "fail in TILT mode"},
		{file: "sentinel/healthy", edit: edit{`"flags","master"`, `"flags","master,failover_in_progress"`}, want: "fail a failover is in progress"},
		{file: "sentinel/one-down", want: "pass", values: "members=2"},
		{file: "sentinel/one-down", edit: edit{`"quorum","2"`, `"quorum","3"`}, want: "fail a failover would need 3"},
		{file: "sentinel/two-down", keys: "min = 1", want: "fail a failover would need 2 Sentinels, 1 of 3 members"},
		{file: "sentinel/master-down", want: "fail the master is down"},
		{file: "sentinel/no-permission", want: "unknown the account may not run SENTINEL MASTER"},

		{file: "patroni/healthy", want: "pass", values: "members=3 leader=pg1"},
		{file: "patroni/healthy", edit: edit{`"dcs_last_seen": 17`, `"dcs_last_seen": 16`}, want: "fail out of touch", values: "members="},
		{file: "patroni/healthy", edit: edit{`"dcs_last_seen"`, `"x"`}, want: "unknown this Patroni does not say when"},
		{file: "patroni/healthy", edit: edit{`"role": "leader"`, `"role": "replica"`}, want: "fail no leader"},
		{file: "patroni/healthy", edit: edit{`"ttl": 12`, `"ttl": "12"`}, want: "pass"},
		{file: "patroni/alone", want: "fail only 1 of 3"},
		{file: "patroni/no-leader", keys: "min = 1", want: "fail no leader", values: "members="},
		{file: "patroni/stopped", keys: "min = 1", want: "fail PostgreSQL is not running"},
		{file: "patroni/healthy-4", want: "pass", values: "members=3"},
		{file: "patroni/healthy-4", edit: edit{`"state": "streaming"`, `"state": "running"`}, want: "fail", values: "members=1"},
		{file: "patroni/healthy-4", edit: edit{`"role": "primary"`, `"role": "replica"`}, want: "fail a replica that is not replicating"},
	} {
		t.Run(c.file+" "+c.want, func(t *testing.T) {
			data := recorded(t, c.file)
			if !strings.Contains(data, c.edit[0]) {
				t.Fatalf("the recording lacks %q", c.edit[0])
			}
			r := parseRecording(strings.ReplaceAll(data, c.edit[0], c.edit[1])).playTo(cluster(t, filepath.Dir(c.file), c.keys))
			if got := string(r.Outcome) + " " + r.Cause; !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			for pair := range strings.FieldsSeq(c.values) {
				if name, want, _ := strings.Cut(pair, "="); r.Values[name] != want {
					t.Errorf("want %s, got %v", pair, r.Values)
				}
			}
		})
	}
}

func TestOnlyMembershipTellsTheHalvesOfASplitApart(t *testing.T) {
	look := func(file, from, to string) map[string]string {
		return parseRecording(strings.ReplaceAll(recorded(t, file), from, to)).playTo(cluster(t, "galera", "")).Values
	}
	one, other := look("galera/alone", "", ""), look("galera/alone", "10.77.0.2:0", "10.77.0.1:0")
	if one["cluster_id"] != other["cluster_id"] || one["membership"] == other["membership"] {
		t.Errorf("want one id and two memberships, got %v and %v", one, other)
	}
	one, other = look("galera/healthy", "", ""), look("galera/healthy", "10.77.0.1:0,10.77.0.2:0", "10.77.0.2:0,10.77.0.1:0")
	if one["membership"] == "" || one["membership"] != other["membership"] {
		t.Errorf("the order of the members matters: %v and %v", one, other)
	}
}
