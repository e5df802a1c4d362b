//go:build e2e

package puppet

import (
	"os"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

const (
	awkward = "it's \"quoted\" \\n C:\\dir\\ $HOME `id` %s\n[role.x]\r\n\ttab \x01\x7f ''' \"\"\" # żółć 日本語 🚀\\"
	// awkwardPuppet is awkward in Puppet's syntax.
	awkwardPuppet = `"it's \"quoted\" \\n C:\\dir\\ \$HOME ` + "`id`" + ` %s\n[role.x]\r\n\ttab \u0001\u007f ''' \"\"\" # żółć 日本語 🚀\\"`

	lastReport = "/run/report.yaml"
)

// Puppet's most talkative settings.
var verbose = []string{"--debug", "--show_diff", "--lastrunreport", lastReport}

func TestValuesArriveIntactAndSecretsStayHidden(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	m.write(t, "/usr/bin/record", "#!/bin/sh\nprintf %s \"$1\" >/run/argument\nprintf %s \"$SECRET\" >/run/secret\nprintf %s \"$LATE\" >/run/late\n")
	m.hiera(t, "role", lab.DocBlock(t, "puppet.md", "db_password", "…", "hunter2-hiera"))
	manifest := func(secret, more string) string {
		return `
		$text = ` + awkwardPuppet + `
		class { 'readyd': strict => false, agent => { 'labels' => { 'a "b".c' => 'é', 'unset' => undef } } }
		readyd::role { 'web':
		  settle => 0.1,
		  probes => { 'record' => {
		    'type'    => 'exec',
		    'command' => ['/usr/bin/record', $text],
		    'env'     => { 'SECRET' => Sensitive("` + secret + `${text}"), 'LATE' => Deferred('new', [Sensitive, Deferred('join', [['hunter2', 'late'], '-'])]) },
		  } },
		}
		readyd_wait { 'web': }
		` + more
	}
	hidden := func(output string) {
		t.Helper()
		// Under --debug, Hiera traces each value that it reads, before that becomes Sensitive.
		const trace = `Found key: "db_password" value: "hunter2-hiera"`
		expectNo(t, strings.ReplaceAll(output+m.read(t, lastReport), trace, ""), "hunter2")
	}

	hidden(m.apply(t, manifest("hunter2-first", ""), verbose...).Expect(t, changed, "role.web.probe.record").String())
	var written struct {
		Agent struct{ Labels map[string]string }
		Role  map[string]struct {
			Probe map[string]struct {
				Command  []string
				Password string
			}
		}
	}
	if _, err := toml.Decode(m.read(t, dropIn), &written); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ what, got, want string }{
		{"the TOML", written.Role["web"].Probe["record"].Command[1], awkward},
		{"the label", written.Agent.Labels[`a "b".c`], "é"},
		{"the password from Hiera", written.Role["db"].Probe["galera"].Password, "hunter2-hiera"},
		{"the command's argument", m.read(t, "/run/argument"), awkward},
		{"the command's environment", m.read(t, "/run/secret"), "hunter2-first" + awkward},
		{"the deferred value", m.read(t, "/run/late"), "hunter2-late"},
	} {
		if c.got != c.want {
			t.Errorf("%s is %q, not %q", c.what, c.got, c.want)
		}
	}
	if info, err := os.Stat(m.path(dropIn)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the drop-in is not private: %v, %v", info, err)
	}

	// The secret changes, a failing probe prints one, and Deferred is resolved late, as in Puppet 8.
	m.write(t, "/usr/bin/leak", "#!/bin/sh\necho hunter2-output\nexit 1\n")
	hidden(m.apply(t, manifest("hunter2-second", `
		readyd::role { 'leaky': deadline => 0, probes => { 'talk' => { 'type' => 'exec', 'command' => '/usr/bin/leak' } } }
		readyd_wait { 'leaky': timeout => 5 }`), append(verbose, "--no-preprocess_deferred")...).
		Expect(t, changedAndFailed, "changed role.web.probe.record (env)", "Error: /Stage[main]/Main/Readyd_wait[leaky]", "talk").String())
	if got := m.read(t, "/run/secret"); got != "hunter2-second"+awkward {
		t.Errorf("the new secret arrived as %q", got)
	}

	// readyd would quote the start of this value in its error.
	hidden(m.apply(t, manifest("hunter2-second", `
		readyd::probe { 'web/bad': type => 'mark', settings => { 'timeout' => Sensitive("hunter2${text}"), 'pasword' => Sensitive('hunter2-typo') } }`), verbose...).
		Expect(t, failed, "[role.web.probe.bad] timeout is not valid", `unknown key "pasword"`).String())
}

func TestOnlyValidConfigurationStays(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	const foreign, foreignText = "/etc/readyd/conf.d/local.toml", "[role.local]\nrequires = 'base'\nprobe.up = { type = 'exec', command = 'true' }\n"
	m.write(t, foreign, foreignText)
	const (
		base = "readyd::role { 'base': settle => 0, probes => { 'up' => { 'type' => 'exec', 'command' => 'true' } } }\n"
		web  = "readyd::role { 'web': settle => 0, probes => { 'up' => { 'type' => 'exec', 'command' => 'true' } } }\n"
		gate = "readyd_wait { 'web': }\n"
	)
	m.apply(t, base+web+gate+`
		readyd::role { 'extra': probes => { 'a' => { 'type' => 'mark' } } }
		readyd::probe { 'base/more': type => 'mark', optional => true }
		readyd::report { 'local': type => 'file', settings => { 'dir' => '/run/readyd/roles' } }`).Expect(t, changed)
	good := m.read(t, dropIn)

	// The role is ready all along, so only the rejection can stop the gate.
	rejected := func(manifest string, texts ...string) {
		t.Helper()
		m.apply(t, manifest).Expect(t, failed, append(texts, "Readyd_wait[web]: Skipping")...)
		if got := m.read(t, dropIn); got != good {
			t.Fatalf("the drop-in became:\n%s", got)
		}
		m.run(t, "readyd", "validate").Expect(t, 0)
		m.expectRole(t, "web", readiness.Ready, "")
	}
	// Both mistakes show only across files: a role that the other one requires is gone, and its probe is defined twice.
	rejected(web+gate+"readyd::role { 'local': probes => { 'up' => { 'type' => 'mark' } } }", foreign+`:2: [role.local] there is no role "base"`, "already defined at "+foreign)

	// This is valid, but the machine has no such address.
	rejected("class { 'readyd': agent => { 'listen' => '192.0.2.1:7323' } }\n"+base+web+gate, "the agent did not take the configuration", "192.0.2.1")

	// A stand-in for an earlier release.
	m.write(t, "/usr/bin/old", "#!/bin/sh\necho '{\"version\": \"0.2.0\"}'\n")
	rejected("class { 'readyd': binary => '/usr/bin/old' }\n"+base+web+gate, "readyd 0.2.0 is too old for this module")

	m.hiera(t, "role", "readyd::roles: { extra: { probes: { a: { type: mark } } } }\nreadyd::reports: { local: { type: file, dir: /run/readyd/roles } }")
	m.hiera(t, "node", "readyd::roles: { extra: { ensure: absent } }\nreadyd::reports: { local: { ensure: absent } }")
	m.apply(t, base+web+gate).Expect(t, changed, "removed report.local (dir, type), role.base.probe.more (optional, type), role.extra.probe.a (type)")
	m.run(t, "readyd", "status", "extra").Expect(t, 2)
	if got := m.read(t, foreign); got != foreignText {
		t.Fatalf("the other drop-in became %q", got)
	}

	// Nothing that Puppet owns changes, but the agent could not start again.
	m.write(t, foreign, "[role.local]\n")
	m.apply(t, base+web+gate).Expect(t, failed, foreign+":1:", "Readyd_wait[web]: Skipping")
}

func TestAnyClassDeclaresRolesProbesAndReports(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	m.apply(t, lab.DocBlock(t, "puppet.md", "readyd::probe {")+"readyd::role { 'db': probes => { 'done' => { 'type' => 'mark' } } }").Expect(t, changed)
	m.run(t, "readyd", "check", "web").Expect(t, 1, "port", "127.0.0.1:8080")
	m.run(t, "cat", dropIn).Expect(t, 0, `"30s"`, `requires = `)
	m.run(t, "timeout", "3m", "sh", "-c", "until [ -s /run/readyd/roles/web.json ]; do sleep 0.1; done").Expect(t, 0)
}

func TestTheSettingThatRefreshesTheCRL(t *testing.T) {
	t.Parallel()
	script := lab.DocBlock(t, "trust.md", "crl_refresh_interval") + "puppet config print crl_refresh_interval --section agent"
	newMachine(t, lab.Isolated(t)).run(t, "sh", "-ec", script).Expect(t, 0, "3600")
}

func TestMistakesInManifestsAreNamed(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	for manifest, want := range map[string]string{
		"readyd_begin { 'web': deployment => 1.10 }":                              "put it in quotes",
		"readyd_wait { 'web': deployment => '' }":                                 `"" is not valid`,
		"readyd::probe { 'web/a': timeout => 1, settings => { 'timeout' => 2 } }": "'timeout' is given both as a parameter and in settings",
	} {
		m.apply(t, manifest).Expect(t, notCompiled, want)
	}
}

func TestLikelyMistakesFailOrWarn(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	m.hiera(t, "role", `readyd::roles:
  web: { settle: 0, requires: ~, probes: { up: { type: exec, command: "true", timeout: ~ } } }
  wbe: { probes: { a: { type: mark } } }
  web2: { probes: { a: { type: mark } } }`)
	const manifest = `
		readyd::probe { 'wev/payments': type => 'mark' }
		readyd::probe { 'web/health': type => 'http', optional => true, settings => { 'url' => 'http://127.0.0.1:1', 'json' => { 'status' => 'ok', 'version' => undef } } }
		readyd_wait { 'web': }`
	doubts := []string{
		"probes name the role wev, which nothing declares or waits for; did you mean web?",
		"nothing waits for the role wbe; did you mean web?",
		"role.web.probe.health.json.version is undef", "role.web.probe.up.timeout is undef", "role.web.requires is undef",
	}

	m.apply(t, manifest).Expect(t, failed, append(doubts, "Readyd_wait[web]: Skipping")...)
	if m.has(dropIn) {
		t.Fatal("the drop-in was written")
	}
	m.hiera(t, "node", "readyd::strict: false")
	result := m.apply(t, manifest).Expect(t, changed, append(doubts, "Warning: /Stage[main]/Readyd::Config/Readyd_config[readyd]", "web is ready")...)
	expectNo(t, result.Stderr, "web2")
}
