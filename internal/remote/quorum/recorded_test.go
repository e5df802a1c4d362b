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

func (c recordedCase) recording(t *testing.T) recording {
	t.Helper()
	data := recorded(t, c.file)
	if !strings.Contains(data, c.edit[0]) {
		t.Fatalf("the recording lacks %q", c.edit[0])
	}
	return parseRecording(strings.ReplaceAll(data, c.edit[0], c.edit[1]))
}

func TestRecordedReplies(t *testing.T) {
	for _, c := range recordedCases() {
		t.Run(c.file+" "+c.want, func(t *testing.T) {
			r := c.recording(t).playTo(cluster(t, filepath.Dir(c.file), c.keys))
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
