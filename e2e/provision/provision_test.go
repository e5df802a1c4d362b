//go:build e2e

// Package provision_test lets Salt and Ansible take a machine from nothing to a
// ready role, with the real DEB and every default. The machine is a throwaway
// view of this one, with no systemd, so the service is the SysV script.
package provision_test

import (
	"os"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// throwaway sends all that a package install writes to the current folder.
const throwaway = `set -eu
for dir in etc usr var; do
	mkdir "$dir" "$dir.work"
	mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$PWD/$dir,workdir=$PWD/$dir.work" "/$dir"
done
mount -t tmpfs tmpfs /run
rm -f /sbin/init /sbin/runlevel /usr/bin/systemctl
# A stand-in for SysV init, which Salt asks for the runlevel.
printf '#!/bin/sh\necho N 2\n' >/sbin/runlevel
chmod +x /sbin/runlevel
`

// The scenario runs with a function apply, and the tool's flag for a dry run.
const scenario = `
export LISTEN=127.0.0.1:7323
apply $DRY_RUN >dry.log || { cat dry.log; exit 1; }
if [ -e /usr/bin/readyd ] || [ -e /etc/readyd ]; then echo "the dry run installed it"; exit 1; fi
apply
readyd status web --deployment 1.10
ls /etc/rc2.d/S*readyd

# This is valid, but the running agent rejects it: the machine has no such address.
cp -r /etc/readyd good
if (LISTEN=192.0.2.1:7323; apply); then echo "a rejected reload did not fail the run"; exit 1; fi
diff -r good /etc/readyd

echo second run
apply
`

// deadAgent has Salt roll a release onto a node whose agent has stopped.
const deadAgent = `
/etc/init.d/readyd stop
SLS=readyd.rolling RELEASE=2
apply >rolling.log || { cat rolling.log; exit 1; }
readyd status web --deployment 2
readyd history web | grep held
`

// ansibleSite names the package as the manual does, from a folder other than the playbook's.
const ansibleSite = `mkdir -p files group_vars
echo localhost >inventory
ln -sf "$DEB" files/readyd.deb
grep ^readyd_package_file: "$ROOT/docs/ansible.md" >group_vars/all.yml
`

// runThrowaway runs a script in dir, on a new machine that has the tool on its PATH.
func runThrowaway(t *testing.T, tool, dir, script string, env ...string) lab.Result {
	t.Helper()
	root := lab.Root(t)
	cache, _ := os.UserCacheDir()
	cmd := lab.Isolated(t).Command("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", throwaway+script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "HOME="+dir, "LC_ALL=C.UTF-8",
		"PATH="+cache+"/readyd/venv-"+tool+"/bin:"+os.Getenv("PATH"),
		"ROOT="+root, "DATA="+root+"/e2e/provision/testdata", "DEB="+lab.DEB(t),
		"ANSIBLE_REMOTE_TMP="+dir, "ANSIBLE_PIPELINING=1")
	cmd.Env = append(cmd.Env, env...)
	return lab.Run(t, cmd)
}

func TestFromNothingToReady(t *testing.T) {
	for _, tool := range []struct{ name, dryRun, apply, unchanged, more string }{
		{"salt", "test=True", `salt-call --local --retcode-passthrough --file-root="$ROOT/packaging/salt" ` +
			`state.apply "${SLS:-readyd.gate}" sync_mods=all pillar="$(sed "s|DEB|$DEB|; s|LISTEN|$LISTEN|; s|RELEASE|${RELEASE:-1.10}|" "$DATA/pillar.json" | tr -d "\n")"`, "Succeeded: 9\n", deadAgent},
		{"ansible", "--check", ansibleSite + `ansible-playbook -i inventory -c local "$DATA/site.yml"`, " changed=0 ", ""},
	} {
		t.Run(tool.name, func(t *testing.T) {
			t.Parallel()
			script := "apply() { " + tool.apply + ` "$@"; }` + scenario + tool.more
			result := runThrowaway(t, tool.name, lab.Dir(t), script, "DRY_RUN="+tool.dryRun, "ANSIBLE_ROLES_PATH="+lab.Root(t)+"/packaging/ansible/roles").
				Expect(t, 0, "readyd config install exited with 2 (rejected)")
			if _, second, _ := strings.Cut(result.Stdout, "second run\n"); !strings.Contains(second, tool.unchanged) {
				t.Errorf("the second run reports a change: %s", result)
			}
		})
	}
}
