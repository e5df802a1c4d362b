//go:build e2e

package provision_test

import (
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// shopRepository leaves apt with three releases of the shop and nothing else, and the first of them running.
const shopRepository = `
mkdir -p repository shop/DEBIAN shop/usr/sbin
install -D "$DATA/shop.init" shop/etc/init.d/shop
for release in 1.4.1 1.4.2 1.4.3; do
	printf 'Package: shop\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: test\n' $release >shop/DEBIAN/control
	sed "s/@RELEASE@/$release/" "$DATA/shop" | install /dev/stdin shop/usr/sbin/shop
	dpkg-deb --build shop repository
done
(cd repository && dpkg-scanpackages --multiversion . >Packages)
rm -rf /etc/apt/sources.list.d/*
echo "deb [trusted=yes] file:$PWD/repository ./" >/etc/apt/sources.list
apt-get update
dpkg --install repository/shop_1.4.1_all.deb
/etc/init.d/shop start
`

// soundThenBad runs a script that deploys the shop, and returns how the part after "echo bad release" ended.
func soundThenBad(t *testing.T, tool, dir, script string) lab.Result {
	t.Helper()
	result := runThrowaway(t, tool, dir, shopRepository+script)
	_, bad, reached := strings.Cut(result.Stdout, "bad release\n")
	if !reached {
		t.Fatalf("the sound release did not pass: %s", result)
	}
	result.Stdout = bad
	return result
}

const shopIsOn142 = `
readyd status web --deployment 1.4.2
curl -fsS 127.0.0.1:8080/healthz | grep -F 1.4.2
`

// Only the role's times are shorter than on the page.
func TestTheFirstExampleOfSalt(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	lab.WriteFile(t, dir+"/pillar/top.sls", "base: {'*': [web]}")
	lab.WriteFile(t, dir+"/pillar/web.sls", lab.DocBlock(t, "salt.md", "# /srv/pillar/web.sls", "        probe:", "        settle: 1s\n        probe:"))
	lab.WriteFile(t, dir+"/salt/web.sls", lab.DocBlock(t, "salt.md", "# /srv/salt/web.sls"))
	soundThenBad(t, "salt", dir, `
install -D "$DEB" salt/files/readyd.deb
cp -R "$ROOT/packaging/salt/." salt
apply() { salt-call --local --retcode-passthrough --file-root="$PWD/salt" --pillar-root="$PWD/pillar" state.apply web "$@"; }
apply sync_mods=all`+shopIsOn142+`
echo bad release
apply pillar='{readyd: {deployments: {web: 1.4.3}, config: {role: {web: {deadline: 3s}}}}}'
`).Expect(t, 2, "web: failed (never_ready)", "probe health", "Failed:     1\n")
}

// Only the role's times are shorter than on the page.
func TestTheFirstExampleOfAnsible(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	lab.WriteFile(t, dir+"/inventory", "[web]\nweb1 ansible_host=127.0.0.1 ansible_connection=local ansible_python_interpreter=/usr/bin/python3\n")
	lab.WriteFile(t, dir+"/group_vars/web.yml", lab.DocBlock(t, "ansible.md", "# group_vars/web.yml", "trial: 2m", "trial: 1s", "notice: 3s", "notice: 100ms\n      settle: 1s"))
	lab.WriteFile(t, dir+"/deploy.yml", lab.DocBlock(t, "ansible.md", "# deploy.yml"))
	roll := func(release string) string {
		return lab.DocBlock(t, "ansible.md", "rolling_update", "canary_trial=10m", "canary_trial=2s", "1.4.2", release)
	}
	soundThenBad(t, "ansible", dir, `
install -D "$DEB" files/readyd.deb
ansible-galaxy collection install "$ROOT/packaging/ansible"
`+roll("1.4.2")+shopIsOn142+`
echo bad release
code=0
`+strings.TrimSpace(roll("1.4.3"))+" || code=$?"+shopIsOn142+`
exit $code
`).Expect(t, 2, "no longer listens on 127.0.0.1:8080", "It is back on 1.4.2, and ready")
}
