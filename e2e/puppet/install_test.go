//go:build e2e

package puppet

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// tarball returns the module as `make modules` packs it.
func tarball(t *testing.T) string {
	t.Helper()
	dist := lab.Dir(t)
	lab.Make(t, "puppet-module", "DIST="+dist)
	found, err := filepath.Glob(dist + "/puppet/*.tar.gz")
	if len(found) != 1 {
		t.Fatalf("want one tarball, got %v, %v", found, err)
	}
	return found[0]
}

// installFromGit has r10k deploy the manual's Puppetfile, from a repository of the working tree.
func (m *machine) installFromGit(t *testing.T, environment string) {
	t.Helper()
	m.run(t, "sh", "-ec", `git init --quiet --initial-branch main /srv/readyd.git && cd /srv/readyd.git
		find "$1" -maxdepth 1 -type l -exec cp -P {} . ';'
		mkdir packaging && cp -R "$1/packaging/puppet" packaging/
		git add . && git -c user.name=test -c user.email=test@example.com commit --quiet --message test && git tag v0.2.0`, "-", lab.Root(t)).Expect(t, 0)
	m.write(t, environment+"/Puppetfile", regexp.MustCompile(`https://[^']*`).ReplaceAllString(example(t, "mod 'readyd'"), "file:///srv/readyd.git"))
	m.run(t, "sh", "-c", "cd "+environment+" && r10k puppetfile install").Expect(t, 0)
}

func TestInstalls(t *testing.T) {
	t.Parallel()
	for way, install := range map[string]func(*testing.T, *machine){
		"tarball": func(t *testing.T, m *machine) {
			m.run(t, "puppet", "module", "install", tarball(t), "--ignore-dependencies", "--target-dir", "/srv/site/modules").Expect(t, 0)
		},
		"r10k": func(t *testing.T, m *machine) { m.installFromGit(t, "/srv/site") },
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, lab.Isolated(t))
			install(t, m)
			m.run(t, "puppet", "apply", "--modulepath", "/srv/site/modules", "--noop", "--detailed-exitcodes", "-e", `
				class { 'readyd': package_manage => false, service_manage => false }
				readyd::role { 'web': probes => { 'done' => { 'type' => 'mark' } } }`).Expect(t, unchanged, "would hold report.puppet_fact, role.web")
		})
	}
}
