package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/readyd/readyd/config"
)

const web = `[role.web]
settle = "30s"

[role.web.probe.health]
type = "demo"
url = "http://127.0.0.1:8080/healthz"
timeout = "5s"
command = ["true"]
`

// bind stands in for the probe and report types: one type that takes every kind of value.
func bind(c *config.Config) {
	read := func(t *config.Table) {
		if t.Kind("type", "demo") == "" {
			return
		}
		t.URL("url")
		t.Command("command")
		t.Secret("password")
		t.Secrets("headers")
		t.Map("json")
		t.TLS("tls")
		t.Paths("newer_than")
	}
	for _, r := range c.Roles {
		for _, p := range r.Probes {
			read(p.Table)
		}
	}
	for _, r := range c.Reports {
		read(r.Table)
	}
}

// folder writes pairs of name and content, and returns their folder.
func folder(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "conf.d"), 0o700); err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t *testing.T, files ...string) *config.Config {
	t.Helper()
	cfg, err := config.Load(folder(t, files...), bind)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func mistakes(t *testing.T, dir string) string {
	t.Helper()
	_, err := config.Load(dir, bind)
	if err == nil {
		t.Fatal("it loaded")
	}
	return strings.ReplaceAll(err.Error(), dir+"/", "")
}

func TestDefaultsAndDropIns(t *testing.T) {
	cfg := load(t,
		"readyd.toml", "[agent]\nlabels = { rack = 1 }\n"+web,
		"conf.d/more.toml", "[agent.labels]\nZone = 'a'\n[role.web]\nrequires = 'zdb'\n[role.web.probe.b]\ntype = 'demo'\n[role.zdb.probe.p]\ntype = 'demo'",
		"conf.d/.editor.toml", "junk", "conf.d/old.toml.dpkg-old", "junk")
	db, web := cfg.Roles[0], cfg.Roles[1]
	got := fmt.Sprint(cfg.Agent.Listen, cfg.Agent.Labels, db.Name, db.Deadline, db.Settle, db.Grace, db.FlapLimit, db.FlapWindow,
		web.Requires, len(web.Probes), web.Probes[0].Interval, web.Probes[0].Attempts, web.Probes[1].Timeout)
	if want := "127.0.0.1:7323map[Zone:a rack:1]zdb5m0s 10s 10s 5 5m0s [zdb] 2 10s 1 5s"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(web)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := load(t, "readyd.toml", web).Roles[0]
	for name, text := range map[string]string{
		"BOM":        "\uFEFF" + web,
		"CRLF":       strings.ReplaceAll(web, "\n", "\r\n"),
		"CR":         strings.ReplaceAll(web, "\n", "\r"),
		"UTF-16":     string(wide),
		"tabs":       strings.NewReplacer(" = ", "\t=\t", "\n", "\t\n\t").Replace(web),
		"case":       strings.NewReplacer("role.", "Role.", "probe.", "PROBE.", "url", "URL", "type", "Type", "demo", "DEMO", "30s", "30S").Replace(web),
		"seconds":    strings.NewReplacer(`"5s"`, "5", `"30s"`, `"30"`).Replace(web),
		"fractions":  strings.NewReplacer(`"5s"`, "5.0", `"30s"`, `"0.5 m"`).Replace(web),
		"one inline": `role.web = { settle = 30, probe.health = { type = "demo", url = "http://127.0.0.1:8080/healthz", timeout = 5, command = ["true"] } }`,
	} {
		t.Run(name, func(t *testing.T) {
			if got := load(t, "readyd.toml", text).Roles[0]; got.Hash != want.Hash || got.Settle != 30*time.Second {
				t.Errorf("read as %+v", got)
			}
		})
	}
}

func TestEveryMistakeAtOnce(t *testing.T) {
	got := mistakes(t, folder(t, "readyd.toml", `[agent]
lisen = "x"
listen = 7323
[role.web]
settle = "soon"
requires = ["db", "cache"]
[role.db]
requires = "web"
probe.a = { type = "dmeo", anything = 1 }
probe.b.type = "demo"
probe.b.url = "localhost"
probe.b.tls = { caa = "x" }
[role.web.probe.x]
type = "demo"
json = """
a
"""
url = "http://u:hunter2@h/"
URL = "http://h/"
[role.empty.probe.x]
type = "demo"
optional = true
[[report.r]]
[roles.x]
`, "conf.d/b.toml", `
[role.web]
settle = 1
[role.web.probe.X]
type = "demo"
[role."a b".probe.p]
attempts = 0
`))
	want := `readyd.toml:2: [agent] unknown key "lisen"; did you mean "listen"?
readyd.toml:3: [agent] listen must be HOST:PORT, as in "127.0.0.1:7323" or ":7323", or "" for no listener
readyd.toml:5: [role.web] settle: "soon" is not a duration; write seconds, or a number and a unit as in "500ms", "30s" or "5m", up to a year
readyd.toml:6: [role.web] there is no role "cache" to require; use one of a b, db, empty, web
readyd.toml:6: [role.web] requires forms a cycle (db -> web -> db); remove one link
readyd.toml:9: [role.db.probe.a] unknown type "dmeo"; did you mean "demo"?
readyd.toml:11: [role.db.probe.b] url is not a valid URL; write it as in "http://127.0.0.1:8080/path"
readyd.toml:12: [role.db.probe.b.tls] unknown key "caa"; did you mean "ca"?
readyd.toml:15: [role.web.probe.x] json must be a table, not text; write json = { name = "value" }
readyd.toml:19: role.web.probe.x.url is already defined at readyd.toml:18; keep one
readyd.toml:20: [role.empty] no required probe, so nothing could show that the role is ready; add a [role.empty.probe.NAME] that is not optional
readyd.toml:23: "r" must be a table, not a list; write [report.NAME], with single brackets
readyd.toml:24: unknown table or key "roles" at the top level; did you mean "role"?
conf.d/b.toml:3: role.web.settle is already defined at readyd.toml:5; keep one
conf.d/b.toml:4: role.web.probe.X is already defined at readyd.toml:13; keep one
conf.d/b.toml:6: "a b" is not a valid name; use 1 to 63 letters, digits, _ or -
conf.d/b.toml:6: [role.a b.probe.p] type is missing; set it to one of demo
conf.d/b.toml:7: [role.a b.probe.p] attempts must be a whole number, 1 or more`
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Error(diff)
	}
}

// many repeats a line, which takes the number of a group of 200 and then its own.
func many(n int, format string) string {
	var s strings.Builder
	for i := range n {
		fmt.Fprintf(&s, format+"\n", i/200, i)
	}
	return s.String()
}

func TestInputAtEachLimitLoads(t *testing.T) {
	for name, text := range map[string]string{
		"file":             web + strings.Repeat("#", 1<<20-len(web)),
		"roles":            many(1000, "role.r%d_%d.probe.p.type = 'demo'"),
		"probes in a role": many(256, "role.r.probe.p%d_%d.type = 'demo'"),
		"probes":           many(10000, "role.r%d.probe.p%d.type = 'demo'"),
		"name":             "role." + strings.Repeat("r", 63) + ".probe.p.type = 'demo'",
	} {
		t.Run(name, func(t *testing.T) { load(t, "readyd.toml", text) })
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"twice in a file":    {web + "[role.web.probe.health]\n", "readyd.toml:9: role.web.probe.health is already defined at readyd.toml:4"},
		"no quotes":          {"[role.web]\nsettle = 30s\n", `readyd.toml:2: not valid TOML: `},
		"curly quotes":       {"[agent]\nname = “db”\n", "straight ones"},
		"backslash":          {"[agent]\nname = \"\\d\"\n", "single quotes"},
		"unquoted secret":    {"[agent]\ntoken = hunter2\n", "readyd.toml:2: not valid TOML: the line cannot be parsed"},
		"login in a URL":     {web + "[report.r]\ntype = 'demo'\nurl = 'http://u:hunter2@h'", "url holds a login"},
		"version as float":   {"[agent]\nname = 1.10\n", "must be text in quotes, not a decimal number"},
		"two spellings":      {web + "[role.Web.probe.p]\ntype = 'demo'", `is spelt "Web"`},
		"no interval":        {web + "interval = 0", "interval is too short"},
		"negative duration":  {web + "retry = -1", "is not a duration"},
		"huge duration":      {web + "retry = 1e30", "is not a duration"},
		"report of nothing":  {web + "[report.r]\ntype = 'demo'\nroles = []", "roles is empty"},
		"variable in label":  {"[agent]\nlabels.v = '${deployment}'", `readyd.toml:2: label "v" cannot use ${deployment}`},
		"variable in report": {web + "[report.r]\ntype = 'demo'\ncommand = '. /env; echo ${deployment}'", "may read $READYD_DEPLOYMENT"},
		"line in a list":     {web + "[report.r]\ntype = 'demo'\ncommand = ['mysql -phunter2 -S /run/s']", "drop the brackets"},
		"shell in a list":    {web + "[report.r]\ntype = 'demo'\ncommand = ['true', '&&', 'false']", "no shell would run"},
		"pipe in a list":     {web + "[report.r]\ntype = 'demo'\ncommand = ['ps', '|', 'grep', 'x']", "no shell would run"},
		"home folder":        {web + "newer_than = ['/etc/x', '~/x']", "readyd.toml:9: [role.web.probe.health] newer_than starts with ~"},
		"big file":           {strings.Repeat("#", 1<<20+1), "limit of 1 MiB"},
		"deep lists":         {"\na = " + strings.Repeat("[", 500000), "readyd.toml:2: nested deeper than the limit of 32"},
		"deep tables":        {"a = " + strings.Repeat("{a=", 300000), "limit of 32"},
		"deep keys":          {strings.Repeat("a.", 500000) + "a = 1", "limit of 32"},
		"deep in two steps":  {"[" + strings.Repeat("a.", 20) + "a]\n" + strings.Repeat("b.", 20) + "b = 1", "limit of 32"},
		"roles":              {many(1001, "role.r%d_%d.probe.p.type = 'demo'"), "limit of 1000 roles"},
		"probes in a role":   {many(257, "role.r.probe.p%d_%d.type = 'demo'"), "limit of 256 probes in one role"},
		"probes":             {many(10001, "role.r%d.probe.p%d.type = 'demo'"), "limit of 10000 probes in all"},
		"long name":          {"role." + strings.Repeat("r", 64) + ".probe.p.type = 'demo'", "1 to 63"},
		"endless mistakes":   {many(5000, "agent.k%d_%d = 1"), "and 4900 more mistakes"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := mistakes(t, folder(t, "readyd.toml", c.text)); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
				t.Errorf("got %.500s\nwant %s", got, c.want)
			}
		})
	}
}

func TestBracketsAndDotsInTextAreNotNesting(t *testing.T) {
	noise := strings.Repeat("[{.", 40)
	load(t, "readyd.toml", web+fmt.Sprintf("# %s\nheaders = { a = '%[1]s', b = \"\\\"%[1]s\", c = '''%[1]s'''' }\nnewer_than = [%s]\n", noise, strings.Repeat("'a.b',\n", 40)))
}

func TestFilesThatMustNotBeRead(t *testing.T) {
	dir := folder(t, "readyd.toml", web)
	for _, err := range []error{
		os.Chmod(filepath.Join(dir, "readyd.toml"), 0o666),
		syscall.Mkfifo(filepath.Join(dir, "conf.d/pipe.toml"), 0o600),
		os.Symlink("nowhere", filepath.Join(dir, "conf.d/link.toml")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	got := mistakes(t, dir)
	for _, want := range []string{"readyd.toml:1: the file is world-writable", "link.toml: cannot be read: no such file", "pipe.toml: cannot be read: it is not a regular file"} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	if got := mistakes(t, folder(t, "web.toml", web)); !strings.Contains(got, "move web.toml into conf.d/") {
		t.Errorf("got %s", got)
	}
}

func TestHashCoversNoSecret(t *testing.T) {
	const secrets = web + "password = 'A'\nheaders = { Authorization = 'B' }\n"
	base := load(t, "readyd.toml", strings.Replace(secrets, "healthz", "healthz?token=C", 1)).Roles[0]
	for _, secret := range []string{"'A'", "'B'", "=C"} {
		text := strings.Replace(strings.Replace(secrets, "healthz", "healthz?token=C", 1), secret, strings.ToLower(secret), 1)
		if other := load(t, "readyd.toml", text).Roles[0]; other.Hash != base.Hash || other.Fingerprint == base.Fingerprint {
			t.Errorf("changing %s: same hash %v, same fingerprint %v", secret, other.Hash == base.Hash, other.Fingerprint == base.Fingerprint)
		}
	}
	for _, edit := range [][2]string{{"30s", "31s"}, {"8080", "8081"}, {`["true"]`, `"true"`}, {"health]", "other]"}} {
		if load(t, "readyd.toml", strings.Replace(web, edit[0], edit[1], 1)).Roles[0].Hash == load(t, "readyd.toml", web).Roles[0].Hash {
			t.Errorf("the hash missed %v", edit)
		}
	}
}

func TestSecretFileIsReadAtEachUse(t *testing.T) {
	dir := folder(t, "readyd.toml", "[agent]\ntoken = { file = 'token' }")
	cfg, err := config.Load(dir, bind)
	if err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{"one\n": "one", "\uFEFFtwo \r\n": "two ", "\n": ""} {
		if err := os.WriteFile(filepath.Join(dir, "token"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := cfg.Agent.Token.Value(); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
	if printed := fmt.Sprintf("%v %+v %#[1]v", load(t, "readyd.toml", "agent.token = 'hunter2'").Agent, cfg.Agent); strings.Contains(printed, "hunter2") {
		t.Error(printed)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(web)
	f.Add(web + "json = { a.b = 1.5 }\ntls = { ca = 'x' }\npassword = { env = 'P' }\n[role.web.drain]\n[agent.labels]\na = '''b'''\n[[report.r]]")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		path := filepath.Join(dir, "readyd.toml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Load(path, bind)
		if err != nil {
			for line := range strings.Lines(err.Error()) {
				if !strings.HasPrefix(line, path+":") && !strings.HasPrefix(line, "and ") {
					t.Errorf("a mistake has no place: %q", line)
				}
			}
			return
		}
		for _, r := range cfg.Roles {
			if len(r.Probes) == 0 || r.Hash == "" {
				t.Errorf("accepted %+v", r)
			}
		}
	})
}

func TestDropInFolderThatLeadsNowhereIsRefused(t *testing.T) {
	dir := folder(t, "readyd.toml", web)
	dropIns := filepath.Join(dir, "conf.d")
	if err := errors.Join(os.Remove(dropIns), os.Symlink("unmounted", dropIns)); err != nil {
		t.Fatal(err)
	}
	if got := mistakes(t, dir); !strings.HasPrefix(got, "conf.d: cannot be listed") {
		t.Error(got)
	}
}

func TestEmptyTokenDoesNotOpenTheListener(t *testing.T) {
	if got := mistakes(t, folder(t, "readyd.toml", "[agent]\ntoken = ''\n"+web)); !strings.Contains(got, ":2: [agent] token is empty") {
		t.Error(got)
	}
}

func TestMovingAFileChangesWhatItsRelativePathsMean(t *testing.T) {
	dir := folder(t, "readyd.toml", web+"newer_than = 'app'")
	before, err := config.Load(dir, bind)
	if err := errors.Join(err, os.Rename(filepath.Join(dir, "readyd.toml"), filepath.Join(dir, "conf.d/web.toml"))); err != nil {
		t.Fatal(err)
	}
	if after, err := config.Load(dir, bind); err != nil || after.Roles[0].Fingerprint == before.Roles[0].Fingerprint {
		t.Errorf("a reload would keep the old path (%v)", err)
	}
}
