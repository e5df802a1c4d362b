//go:build e2e

package salt_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// awkward is what testdata/pillar/db.sls passes to a probe's command.
const awkward = "say \"hi\", it's C:\\new\\table\n\tgrüße 日本語 🚀 $HOME `id` ''' \"\"\" #\x7f\r\n"

func (c *cluster) grain(t *testing.T) {
	var grains map[string]struct {
		ID  string
		Key object
	}
	result := c.command(t, "salt", "--out=json", "--static", "*", "grains.get", "readyd").Expect(t, 0)
	if err := json.Unmarshal([]byte(result.Stdout), &grains); err != nil {
		t.Fatalf("%v: %s", err, result)
	}
	for _, m := range c.minions {
		var key object
		if err := json.Unmarshal([]byte(m.Readyd(t, "identity", "--json").Stdout), &key); err != nil {
			t.Fatal(err)
		}
		if got, id := grains[m.id], m.Statement(t, "db").Node.ID; got.ID != id || !reflect.DeepEqual(got.Key, key) {
			t.Errorf("the grain of %s is %v, want %s and %v", m.id, got, id, key)
		}
	}
}

func (c *cluster) identities(t *testing.T) {
	keys := c.command(t, "salt", "*", "readyd.identity", "--out=json").Expect(t, 0).Stdout
	trust := lab.WriteFile(t, c.dir+"/keys.json", keys)
	for _, m := range c.minions {
		c.node.Readyd(t, "status", "db", "--node", m.id+"="+m.Address, "--trust", trust).Expect(t, 0)
	}
}

func (c *cluster) configuration(t *testing.T) {
	m := c.minions[0]
	steps := c.apply(t, `
first:    {readyd.configured: [name: extra, config_pillar: "samples:awkward"]}
again:    {readyd.configured: [name: extra, config_pillar: "samples:awkward"]}
invalid:  {readyd.configured: [name: extra, config_pillar: "samples:invalid"]}
unset:    {readyd.configured: [name: extra, config_pillar: "samples:unset"]}
absent:   {readyd.configured: [name: extra, config_pillar: "samples:absent"]}
clashing: {readyd.configured: [name: other, config_pillar: "samples:clashing"]}
outside:  {readyd.configured: [name: ../readyd, config: {}]}
secret:   {readyd.configured: [name: hook, config_pillar: "samples:rotated"]}
emptied:  {readyd.configured: [name: hook, config: {}]}
removed:  {readyd.unconfigured: [name: hook]}
gone:     {readyd.unconfigured: [name: hook]}
respelt:  {readyd.configured: [name: hook, config: {agent: {labels: {on: x}}}]}
`)
	steps["first"].expect(t, "changed", "role.awkward.probe.echo.env:added")
	steps["again"].expect(t, "clean")
	steps["invalid"].expect(t, "failed", m.ConfigDir+"/conf.d/extra.toml was left as it was", "expcet")
	steps["unset"].expect(t, "failed", "role.awkward.probe.echo.expect has no value")
	steps["absent"].expect(t, "failed", "pillar has nothing at samples:absent")
	steps["clashing"].expect(t, "failed", "already defined")
	steps["outside"].expect(t, "failed", "cannot name a file")
	steps["secret"].expect(t, "changed", "report.hook.command:added")
	steps["emptied"].expect(t, "changed", "report.hook.command:removed")
	steps["removed"].expect(t, "changed", "removed")
	steps["gone"].expect(t, "clean")
	steps["respelt"].expect(t, "failed", "agent.labels has a key that YAML read as True")

	files, _ := os.ReadDir(m.ConfigDir + "/conf.d")
	if got := fmt.Sprint(files); got != "[- extra.toml - salt.toml]" {
		t.Errorf("conf.d holds %s", got)
	}
	if info, err := os.Stat(m.ConfigDir + "/conf.d/extra.toml"); err != nil || info.Mode() != 0o600 {
		t.Errorf("a file with secrets is not private: %v, %v", info, err)
	}
	m.Readyd(t, "validate", "--config", m.ConfigDir).Expect(t, 0)
	lab.Eventually(t, "the probe's command to get its arguments intact", func() error {
		if got := read(m.home + "/echoed"); got != awkward+"|first-hunter2" {
			return fmt.Errorf("it got %q", got)
		}
		return nil
	})
}

func (c *cluster) states(t *testing.T) {
	m := c.minions[0]
	const cycle = `
begin:   {readyd.begun:    [name: awkward, deployment: "7"]}
mark:    {readyd.marked:   [name: awkward, probe: migrated, deployment: "7"]}
ready:   {readyd.ready:    [name: awkward, deployment: "7"]}
release: {readyd.released: [name: db]}
`
	lab.WriteFile(t, m.ConfigDir+"/conf.d/options.toml", read("testdata/options.toml"))
	m.Readyd(t, "reload").Expect(t, 0)
	m.Await(t, "once", readiness.Ready)
	m.Await(t, "doomed", readiness.Failed)
	c.command(t, "salt", m.id, "readyd.held", "db", "why=a new disk").Expect(t, 0, "db was held")
	steps := c.apply(t, cycle+"drain: {readyd.drained: [name: db]}\nfailed: {readyd.ready: [name: doomed]}", "test=True")
	steps["failed"].expect(t, "failed", "doomed is failed (never_ready)")
	for _, id := range []string{"begin", "mark", "ready", "release", "drain"} {
		steps[id].expect(t, "would change")
	}
	if a, db := m.Statement(t, "awkward"), m.Statement(t, "db"); a.Deployment != "" || db.Hold == nil || db.Leaving {
		t.Errorf("test=True left %+v and %+v", a, db)
	}

	steps = c.apply(t, "keep: {readyd.released: [name: db, only_drained: true]}"+cycle+`
decimal:  {readyd.begun:  [name: awkward, deployment: 1.10]}
padded:   {readyd.begun:  [name: awkward, deployment: 007]}
unset:    {readyd.ready:  [name: awkward, deployment: null]}
stale:    {readyd.marked: [name: awkward, probe: migrated, deployment: "6"]}
watching: {readyd.ready:  [name: awkward, deployment: "6", timeout: 1s, watch: [readyd: begin]]}
missing:  {readyd.ready:  [name: nothing]}
aged:     {readyd.ready:  [name: once, max_age: 1h, timeout: 10]}
hasty:    {readyd.ready:  [name: doomed, fail_fast: true, timeout: 1h]}
together: {readyd.drained: [name: batch, with_peers: ["127.0.0.1:1", "127.0.0.1:2"]]}
no table: {readyd.prepared: [name: awkward, must_drain: true]}
`)
	steps["keep"].expect(t, "clean", "stays held")
	steps["begin"].expect(t, "changed")
	steps["mark"].expect(t, "changed")
	steps["ready"].expect(t, "clean", "awkward is ready in deployment 7")
	steps["release"].expect(t, "changed")
	steps["decimal"].expect(t, "failed", "YAML read it as 1.1")
	steps["padded"].expect(t, "failed", "YAML read it as 7")
	steps["unset"].expect(t, "failed", "the deployment is empty")
	steps["stale"].expect(t, "failed")
	steps["watching"].expect(t, "failed")
	steps["missing"].expect(t, "failed", "nothing")
	steps["aged"].expect(t, "clean", "once is ready")
	steps["hasty"].expect(t, "failed", "wait exited with 1")
	steps["together"].expect(t, "failed", "has only 1 other")
	steps["no table"].expect(t, "failed", "set drain to false")

	// Nothing ties the failed deploy to the gate.
	steps = c.apply(t, "include: [readyd.gate]\ninstall: {test.fail_without_changes: []}", `pillar={readyd: {deployments: {db: "9"}}}`)
	steps["readyd-begin-db"].expect(t, "failed", "earlier states failed: install")
	steps["readyd-ready-db"].expect(t, "failed")

	for _, s := range c.apply(t, cycle, "test=True") {
		s.expect(t, "clean")
	}

	steps = c.apply(t, cycle+`
restart: {test.succeed_with_changes: []}
rebegin: {readyd.begun: [name: awkward, deployment: "7", watch: [test: restart]]}
`)
	steps["begin"].expect(t, "clean")
	steps["mark"].expect(t, "clean")
	steps["release"].expect(t, "clean")
	steps["rebegin"].expect(t, "changed")

	// Beginning again has cleared the mark. Orchestrate sees only whether a function raised.
	c.command(t, "salt", m.id, "readyd.ready", "awkward", "timeout=2s").Expect(t, 1, "ERROR", "pending (waiting)")

	// It raises also on a minion whose every run is a dry one.
	writeYAML(t, m.home+"/dry/minion", object{"include": m.home + "/minion", "test": true})
	m.Node.Run(t, c.program(t, "salt-call"), "-c", m.home+"/dry", "--local", "readyd.ready", "doomed", "fail_fast=True").
		Expect(t, 1, "wait exited with 1")
}

func (c *cluster) beacon(t *testing.T) {
	m := c.minions[0]
	listen := c.node.Command(c.program(t, "salt-run"), "-c", c.dir, "state.event", "salt/beacon/"+m.id+"/readyd/*")
	listen.Env = append(os.Environ(), "PYTHONUNBUFFERED=1")
	events := lab.Start(t, listen)
	seen := 0
	heard := func(text string) error {
		output := events.Output()
		if !strings.Contains(output[seen:], text) {
			return fmt.Errorf("no %s in: %s", text, output[seen:])
		}
		seen = len(output)
		return nil
	}

	// Nothing tells when the listener has subscribed, so transitions repeat until it hears one.
	lab.Eventually(t, "an event for a hold", func() error {
		m.Readyd(t, "release", "db").Expect(t, 0)
		m.Readyd(t, "hold", "db").Expect(t, 0)
		return heard(`"reason": "held"`)
	})
	m.Readyd(t, "release", "db").Expect(t, 0)
	lab.Eventually(t, "an event for readiness", func() error { return heard("/readyd/db/ready") })

	m.Freeze(t)
	c.command(t, "salt", m.id, "test.ping").Expect(t, 0, "True")
	lab.Eventually(t, "an event for a silent agent", func() error { return heard("/readyd/db/unknown") })
	m.Thaw()
	lab.Eventually(t, "an event for its return", func() error { return heard(`"previous": "unknown"`) })
	m.Await(t, "db", readiness.Ready)
	if strings.Contains(events.Output(), "awkward") {
		t.Errorf("it told of a role that it was not asked to watch: %s", events.Output())
	}
}

func (c *cluster) logs(t *testing.T) {
	for _, dir := range []string{c.dir + "/var/log", c.dir + "/var/cache/salt/master/jobs", c.minions[0].home + "/var/log"} {
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if strings.Contains(read(path), "hunter2") {
				t.Errorf("a secret is in %s", path)
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
}
