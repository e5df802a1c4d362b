package quorum

import (
	"bufio"
	"bytes"
	"io"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/readiness"

	"github.com/readyd/readyd/internal/remote/redisclient"
)

// canary stands for a secret in a reply.
const canary = "hunter2"

// fuzzReplies starts from a system's recordings.
func fuzzReplies(f *testing.F, system string) {
	files, _ := filepath.Glob(filepath.Join("testdata", system, "*.txt"))
	if len(files) == 0 {
		f.Fatal("no recordings")
	}
	for _, file := range files {
		f.Add(readFile(f, file))
	}
	c := cluster(f, system, "")
	f.Fuzz(func(t *testing.T, data string) {
		if strings.Contains(data, "-- --") {
			t.Skip("txtar, which frames the recordings, panics on this")
		}
		r := parseRecording(data).playTo(c)
		if (r.Outcome == readiness.Pass) != (r.Cause == "") {
			t.Errorf("%s with the cause %q", r.Outcome, r.Cause)
		}
		members, counted := number(r.Values["members"])
		if r.Outcome == readiness.Pass && members < c.min && (counted || system != "zookeeper") {
			t.Errorf("passed with %v", r.Values)
		}
		for name, value := range r.Values {
			if len(value) > maxValue || strings.ContainsAny(value, "\n\x1b") {
				t.Errorf("the value %s is %q", name, value)
			}
		}
	})
}

func FuzzCorosync(f *testing.F)  { fuzzReplies(f, "corosync") }
func FuzzEtcd(f *testing.F)      { fuzzReplies(f, "etcd") }
func FuzzGalera(f *testing.F)    { fuzzReplies(f, "galera") }
func FuzzPacemaker(f *testing.F) { fuzzReplies(f, "pacemaker") }
func FuzzPatroni(f *testing.F)   { fuzzReplies(f, "patroni") }
func FuzzRabbitMQ(f *testing.F)  { fuzzReplies(f, "rabbitmq") }
func FuzzSentinel(f *testing.F)  { fuzzReplies(f, "sentinel") }
func FuzzZooKeeper(f *testing.F) { fuzzReplies(f, "zookeeper") }

func FuzzRedisProtocol(f *testing.F) {
	for _, seed := range []string{"+OK\r\n", "-NOAUTH x\r\n", "$-1\r\n", "*1\r\n*2\r\n$5\r\nflags\r\n:1\r\n", "*16777215\r\n", "$9\r\nshort", "\n", strings.Repeat("*1\r\n", 99)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		r, err := redisclient.Read(bufio.NewReader(strings.NewReader(data)))
		if err == nil && r.Failed != strings.HasPrefix(data, "-") {
			t.Errorf("got %+v", r)
		}
	})
}

func FuzzZooKeeperProtocol(f *testing.F) {
	const session, header = "\x00\x00\x00\x00", "\x00\x00\x00\x01zxidzxid\x00\x00\x00\x00"
	for _, seed := range []string{"\x00\x00\x00\x02hi", "\x00\x00\x00\x09hi", "\xff\xff\xff\xffhi"} {
		f.Add([]byte(session + "\x00\x00\x00\x16" + header + seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, _ := zooSession{}.get(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(data), io.Discard}, "/path")
		if !bytes.Contains(data, []byte(r.body)) {
			t.Errorf("%q was never sent", r.body)
		}
	})
}

func TestAGarbledReplyNeverPassesAndIsNeverQuoted(t *testing.T) {
	// Without these the probe knows less, but still enough.
	dispensable := map[string]bool{corosyncName: true, pacemakerName: true, "mntr": true}
	for _, file := range []string{"galera/healthy", "etcd/healthy", "zookeeper/leader", "corosync/alone", "pacemaker/alone", "rabbitmq/healthy", "sentinel/healthy", "patroni/healthy-4"} {
		c, good := cluster(t, filepath.Dir(file), "min = 1"), parseRecording(recorded(t, file))
		if r := good.playTo(c); r.Outcome != readiness.Pass {
			t.Fatalf("%s: %+v", file, r)
		}
		for request, original := range good {
			for _, body := range []string{"", canary, "<html>" + canary, `"` + canary + `"`, "null", "{}", "[]"} {
				for _, status := range []int{original.status, 1, 500} {
					bad := maps.Clone(good)
					bad[request] = reply{status, body, original.time}
					r := bad.playTo(c)
					// No other Sentinels, and no settings, are proper answers.
					proper := body == "[]" && strings.HasPrefix(request, "SENTINEL SENTINELS") || (body == "{}" || body == "null") && request == patroniConfig
					if r.Outcome == readiness.Pass && !dispensable[request] && !proper || strings.Contains(r.Cause, canary) {
						t.Errorf("%s, with %d %q for %s: %s %s", file, status, body, request, r.Outcome, r.Cause)
					}
				}
			}
		}
	}
}
