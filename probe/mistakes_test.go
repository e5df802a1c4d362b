package probe

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
)

func TestMistakesInTheKeysOfFilesAndServers(t *testing.T) {
	const file, disk, sql = "type='file'; path='/a'; ", "type='disk'; path='/'; ", "type='sql'; system='mysql'; user='u'; "
	for keys, want := range map[string]string{
		"type='file'":                            "path is missing",
		file + "mode='u+rw'":                     "octal digits",
		file + "mode=''":                         "mode is empty",
		file + "owner=''":                        "owner is empty",
		file + "target=''":                       "target is empty",
		file + "sha256='d41d8cd9'":               "64 hex digits",
		file + "kind='directory'; expect='x'":    "no content",
		file + "max_age=0":                       "too short",
		disk + "min_free=10":                     "size or share",
		disk + "min_free='110%'":                 "size or share",
		disk + "min_free='-1%'":                  "size or share",
		disk + "min_free='lots'":                 "size or share",
		disk + "min_free=['1G', '5%']":           "one size or share",
		"type='package'; name='php*'":            "exact name",
		"type='package'; name=['--all']":         "exact name",
		"type='package'; name='a'; version=''":   "version is empty",
		"type='package'; name='a'; version='>1'": "one exact version",
		"type='sql'; system='postgres'":          "user is missing",
		sql + "min=1":                            "add query",
		sql + "query='drop table t'":             "must only read",
		sql + "query='select ${deployment}'":     "cannot use ${deployment}",
		sql + "address='u:p@db'":                 "no login",
		"type='redis'; user='u'":                 "password is missing",
		"type='grpc'":                            "address is missing",
		"type='dns'; name='10.0.0.1'":            "PTR",
		"type='dns'; name='http://db'":           "DNS name",
		"type='dns'; name=' '":                   "DNS name",
		"type='dns'; name='db'; server=''":       "server must be",
	} {
		if _, err := loadKeys(t, NewHost(), strings.ReplaceAll(keys, "; ", "\n")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestADeploymentCannotLeaveItsFolder(t *testing.T) {
	p := newSubject(t, "type = 'file'", keyIs("path", t.TempDir()+"/${deployment}")).Probe
	if r := p.Run(t.Context(), Input{Deployment: ".."}); r.Outcome != readiness.Unknown {
		t.Errorf("got %+v", r)
	}
}

func TestKeysThatCouldPassByMistakeGetAWarning(t *testing.T) {
	const run, hidden, class = "type = 'exec'\n", "hides its errors", "inside [ ]"
	for keys, want := range map[string]string{
		run + "negate = true\ncommand = 'grep -q x /f 2>/dev/null'":           hidden,
		run + "negate = true\ncommand = 'pgrep x >/dev/null 2>&1'":            hidden,
		run + "negate = true\ncommand = ['bash', '-c', 'ls /f &> /dev/null']": hidden,
		run + "negate = true\ncommand = ['grep', '-qs', 'x', '/f']":           hidden,
		run + "codes = [1]\ncommand = 'grep -q x /f 2>&-'":                    hidden,
		run + "forbid = 'x'\ncommand = 'cat /f 2>/dev/null | sort'":           hidden,
		run + "negate = true\ncommand = 'pgrep -s 1 x >/dev/null'":            "",
		run + "command = 'grep -q x /f 2>/dev/null'":                          "",
		run + "command = 'true'\nexpect = '[${deployment}]'":                  class,
		run + "command = 'true'\nexpect = '\\[${deployment}] [a-z]'":          "",
	} {
		path := saveFile(t, filepath.Join(t.TempDir(), "readyd.toml"), "[role.web.probe.p]\n"+keys)
		c, err := config.Load(path, func(c *config.Config) { New(c.Roles[0].Probes[0], NewHost()) })
		succeeds(t, err)
		if got := fmt.Sprint(c.Warnings); !strings.Contains(got, want) || want == "" && len(c.Warnings) > 0 {
			t.Errorf("%s\nwarns %s, want %q", keys, got, want)
		}
	}
}
