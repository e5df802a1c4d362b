//go:build e2e

package puppet

import (
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// dist returns the folder that `make puppet-module` fills.
func dist(t *testing.T) string {
	t.Helper()
	dir := lab.Dir(t)
	lab.Make(t, "puppet-module", "DIST="+dir)
	return dir
}

// tarball returns the module as `puppet module install` takes it.
func tarball(t *testing.T) string {
	t.Helper()
	found, err := filepath.Glob(dist(t) + "/puppet/readyd-readyd-*.tar.gz")
	if len(found) != 1 {
		t.Fatalf("want one tarball, got %v, %v", found, err)
	}
	return found[0]
}

// installWithR10k has r10k deploy the manual's Puppetfile as printed, from a clone in /srv/readyd.
func (m *machine) installWithR10k(t *testing.T, environment string) {
	t.Helper()
	m.run(t, "mkdir", "/srv/readyd").Expect(t, 0)
	m.run(t, "cp", "-R", dist(t), "/srv/readyd/dist").Expect(t, 0)
	m.write(t, environment+"/Puppetfile", lab.DocBlock(t, "puppet.md", "mod 'readyd'"))
	m.run(t, "sh", "-c", "cd "+environment+" && r10k puppetfile install").Expect(t, 0)
}
