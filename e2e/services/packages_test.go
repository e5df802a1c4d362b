//go:build e2e

package services

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

// packageTools defines deb NAME VERSION [POSTINST] and rpm_of NAME VERSION [HEADER], which build a package
// and print its path. A deb has one conffile.
const packageTools = `
deb() {
	d=/run/build/$1_$2; mkdir -p $d/DEBIAN $d/run/conf; echo >$d/run/conf/$1; echo /run/conf/$1 >$d/DEBIAN/conffiles
	printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: none\n' $1 $2 >$d/DEBIAN/control
	printf '#!/bin/sh\n%s\n' "${3-}" >$d/DEBIAN/postinst; chmod 755 $d/DEBIAN/postinst
	dpkg-deb -Znone --build $d $d.deb >&2; echo $d.deb
}
rpm_of() {
	printf 'Name: %s\nVersion: %s\nRelease: 3.el9\nBuildArch: noarch\nSummary: none\nLicense: none\n%s\n%%description\n%%files\n' $1 $2 "${3-}" >/run/spec
	rpmbuild --quiet -bb --define '_topdir /run/build' /run/spec >&2; echo /run/build/RPMS/noarch/$1-$2-3.el9.noarch.rpm
}
`

// withEmptyDatabases returns a sandbox whose dpkg and rpm know no package.
func withEmptyDatabases(t *testing.T) *sandbox {
	s := newSandbox(t)
	s.run(t, `for dir in /var/lib/dpkg /var/log /etc/dpkg/dpkg.cfg.d /usr/lib/rpm/macros.d; do mount -t tmpfs none $dir; done
		mkdir /var/lib/dpkg/updates /var/lib/dpkg/info; touch /var/lib/dpkg/status
		echo '%_dbpath /run/rpmdb' >/usr/lib/rpm/macros.d/macros.test; test "$(rpm --eval '%_dbpath')" = /run/rpmdb`).Expect(t, 0)
	return s
}

func TestDpkg(t *testing.T) {
	t.Parallel()
	s := withEmptyDatabases(t)
	s.sees(t, "type = 'package'", cannotTell("name = 'shop'", "no database"))
	s.run(t, packageTools+`dpkg -i $(deb shop 2:1.4.2-1) $(deb held 1.4.2) $(deb old 1.4.1-1) $(deb removed 1.4.2) $(deb early 1.4.2-rc1)
		echo held hold | dpkg --set-selections; dpkg -r removed; dpkg --unpack $(deb unpacked 1.4.2)
		! dpkg -i $(deb failed 1.4.2 'exit 1')
		# dpkg dies in the middle, so that only its journal has the news.
		dpkg -i $(deb killed 1.4.1); ! dpkg -i $(deb killed 1.4.2 'kill -s KILL $PPID')`).Expect(t, 0)
	s.sees(t, "type = 'package'",
		works("name = 'shop'"),
		works("name = ['shop:all', 'held'], version = '${deployment}'"),
		works("name = 'shop', version = '2:1.4.2-1'"),
		clearlyNot("name = 'shop', version = '1.4'", "shop is at version 2:1.4.2-1, not 1.4"),
		clearlyNot("name = 'early', version = '1.4.2'", "early is at version 1.4.2-rc1, not 1.4.2"),
		works("name = ['shop', 'old', 'early'], version = '>= 1.4'"),
		clearlyNot("name = ['old', 'early'], version = '>= ${deployment}'", "not 1.4.2 or later"),
		broken("name = ['shop', 'old'], version = '${deployment}'", "old is at version 1.4.1-1, not 1.4.2"),
		clearlyNot("name = ['sho', 'removed']", "sho is not installed; removed is not installed"),
		broken("name = 'unpacked'", "dpkg has it as unpacked"),
		broken("name = 'failed'", "half-configured"),
		broken("name = 'killed', version = '1.4.1'", "half-configured"),
	)
	s.run(t, "test ! -e /run/rpmdb; echo garbage >>/var/lib/dpkg/status").Expect(t, 0)
	s.sees(t, "type = 'package'", cannotTell("name = 'other'", "cannot read its database"))
}

func TestRPM(t *testing.T) {
	t.Parallel()
	s := withEmptyDatabases(t)
	s.run(t, packageTools+`kernel='Provides: installonlypkg(kernel)'
		rpm -i $(rpm_of shop 1.4.2 'Epoch: 2') $(rpm_of twice 1.4.1) $(rpm_of core 5.1 "$kernel")
		rpm -i $(rpm_of twice 1.4.2) $(rpm_of core 5.2 "$kernel")`).Expect(t, 0)
	s.sees(t, "type = 'package'",
		works("name = ['shop', 'shop.noarch', 'twice'], version = '${deployment}'"),
		works("name = 'shop', version = '2:1.4.2-3.el9'"),
		clearlyNot("name = 'shop', version = '1.4.2-3'", "shop is at version 2:1.4.2-3.el9"),
		clearlyNot("name = 'twice', version = '1.4.1'", "twice is at version 1.4.2-3.el9"),
		works("name = 'core', version = '5.1'"),
		works("name = 'core', version = '>= 5.2'"),
		clearlyNot("name = 'shop', version = '>= 1.10'", "not 1.10 or later"),
		clearlyNot("name = ['other', 'shop-1.4.2']", "other is not installed; shop-1.4.2 is not installed"),
	)
	// The unit's sandbox makes the database read-only where it is under /usr.
	s.seesThrough(t, `unshare --mount sh -ec 'mount --bind -o ro /run/rpmdb /run/rpmdb; exec "$@"' -`, "type = 'package'", works("name = 'shop'"))
	s.run(t, "rm /run/rpmdb/*; seq 9999 >/run/rpmdb/rpmdb.sqlite").Expect(t, 0)
	s.sees(t, "type = 'package'", cannotTell("name = 'shop'", "cannot read its database"))
}

func TestPackagesAreQueriedOnlyAfterAChange(t *testing.T) {
	t.Parallel()
	s := withEmptyDatabases(t)
	s.run(t, packageTools+`dpkg -i $(deb shop 1.4.1); rpm -i $(rpm_of cart 1.4.1)
		mount -t tmpfs none /usr/local/sbin
		for tool in dpkg-query rpm; do
			printf '#!/bin/sh\necho >>/run/queries\nexec /usr/bin/%s "$@"\n' $tool >/usr/local/sbin/$tool; chmod 755 /usr/local/sbin/$tool
		done`).Expect(t, 0)
	s.serve(t, lab.WriteFile(t, filepath.Join(lab.Dir(t), "shop.toml"), `[role.shop]
		settle = 0
		probe.p = { type = "package", name = ["shop", "cart"], version = "1.4.2", retry = "10ms", timeout = 60 }`))
	s.until(t, "readyd status shop | grep 'cart is at version 1.4.1'")
	queries := s.run(t, "wc -l </run/queries").Stdout
	lab.Consistently(t, time.Second, "the count of queries", func() error { return holds(s.run(t, "wc -l </run/queries").Stdout, queries) })
	s.run(t, packageTools+"dpkg -i $(deb shop 1.4.2); rpm -U $(rpm_of cart 1.4.2); readyd wait shop").Expect(t, 0)
}
