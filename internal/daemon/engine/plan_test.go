package engine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/report"
)

// FuzzKeysOfEachType reaches the parsers of the real probe, drain and report types. It runs none of them.
func FuzzKeysOfEachType(f *testing.F) {
	const p, r = "[role.r.probe.p]\n", "[report.r]\n"
	seeds := []string{
		p + "type = 'tcp'\naddress = '[::1]:1'\nsend = 'a'\nexpect = '^${deployment}$'\ntls = { insecure = true }",
		p + "type = 'http'\nurl = 'http://h/${deployment}'\nstatus = ['2xx', '300-302', 401]\nheaders.A = 'b'\njson.a.b = 1.5\ncapture.v = 'a.b'",
		p + "type = 'exec'\ncommand = 'v=1; test $v = ${deployment}'\ncodes = 'nagios'\nenv.A = { env = 'B' }",
		p + "type = 'process'\ncmdline = 'shop ${deployment}'\nmin = 2\nnewer_than = '/f'",
		p + "type = 'service'\nname = 'pg@15'\nmanager = 'systemd'",
		p + "type = 'peers'\nrole = 'db'\nnodes = ['a', 'https://b:1']\nagree = 'q.cluster_id'\ninsecure = true",
		p + "type = 'quorum'\nsystem = 'etcd'\nsize = 3\naddress = 'h:1'\n[role.r.drain]\npeers = ['a', 'b']\ninsecure = true",
		r + "type = 'file'\ndir = 'd'\nmode = '0640'",
		r + "type = 'webhook'\nurl = 'https://h'\nheaders.A = 'b'",
		r + "type = 'etcd'\nendpoints = 'a:1,b:2'\nprefix = '/p'",
		r + "type = 'foreman'\nurl = 'https://h'\nuser = 'u'\npassword = 'p'\nhost = 'h.test'",
	}
	path := filepath.Join(f.TempDir(), "readyd.toml")
	load := func(text string) (*Plan, error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return nil, err
		}
		return Load(path, Types{probe.Builtin(), report.Builtin()}, probe.NewHost())
	}
	for _, seed := range seeds {
		if _, err := load(seed); err != nil {
			f.Errorf("a seed is refused: %v", err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := load(text)
		if err != nil {
			return
		}
		for _, spec := range plan.specs {
			for _, p := range spec.Probes {
				// The scheduler divides by a quarter of the interval.
				if p.Type == "" || p.Interval/4 <= 0 || p.Retry <= 0 || p.Timeout <= 0 || p.Attempts < 1 {
					t.Errorf("accepted %+v", p)
				}
			}
		}
		for _, r := range plan.reports {
			if r.Sender == nil || r.Refresh <= 0 || r.Timeout <= 0 {
				t.Errorf("accepted %+v", r)
			}
		}
	})
}
