//go:build e2e

package ansible_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// Release 2 is up when systemd is asked, and dies a moment later. Release 3 works, but logs errors.
const shopUnit = `cat >/usr/local/bin/shop <<'END'
#!/bin/bash
case $(</etc/shop-release) in
2) sleep 3; exit 1 ;;
3) exec {never}<> <(:); while echo "ERROR the basket is gone"; do read -rt 0.5 -u $never; done ;;
esac
exec sleep infinity
END
chmod +x /usr/local/bin/shop
echo 1 >/etc/shop-release
printf '[Service]\nExecStart=/usr/local/bin/shop\n' >/etc/systemd/system/shop.service
printf '[role.web]\nsettle = "8s"\ndeadline = "25s"\n[role.web.probe.unit]\ntype = "service"\nname = "shop"\n' >/etc/readyd/conf.d/web.toml
systemctl start shop readyd
readyd begin web --deployment 1 --deadline 5m
readyd wait web
`

func TestASystemdUnitOverSSH(t *testing.T) {
	t.Parallel()
	g, s := lab.StartGuest(t), newSite(t, 0)
	cache, _ := os.UserCacheDir()
	s.bin = cache + "/readyd/venv-ansible/bin"
	g.Put(t, lab.DEB(t), "/root/readyd.deb")
	g.Run(t, "dpkg -i /root/readyd.deb\n"+shopUnit)

	s.run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.dir+"/key").Expect(t, 0)
	g.Run(t, fmt.Sprintf("echo '%s' >>/root/.ssh/authorized_keys", read(s.dir+"/key.pub")))
	lab.WriteFile(t, s.dir+"/known_hosts", "[127.0.0.1]:2222 "+g.Run(t, "cat /etc/ssh/ssh_host_ed25519_key.pub"))
	go forwardToSSH(t, s.controller.Listen(t, "127.0.0.1:2222"), g)
	lab.WriteFile(t, s.dir+"/hosts", "[web]\nshop1")
	lab.WriteFile(t, s.dir+"/group_vars/all.yml", fmt.Sprintf(`
ansible_host: 127.0.0.1
ansible_port: 2222
ansible_user: root
ansible_timeout: 120
ansible_private_key_file: %[1]s/key
ansible_ssh_common_args: -o UserKnownHostsFile=%[1]s/known_hosts
ansible_control_path_dir: %[1]s/ssh
ansible_python_interpreter: /usr/bin/python3
readyd_package: false
readyd_service: false
`, s.dir))

	tasks := "deploy_tasks=" + lab.Root(t) + "/e2e/ansible/testdata/guest/unit.yml"
	s.roll(t, `release: "2", rollback: true`, "-e", tasks).Expect(t, 2, "never_ready", "It is back on 1, and ready")
	g.Run(t, "systemctl is-active shop; readyd status web --deployment 1")

	lab.WriteFile(t, s.dir+"/deploy.yml", read("testdata/guest/unit.yml"))
	// Facts would take an emulated processor long.
	compare := lab.DocBlock(t, "ansible.md", "tasks_from: compare", "- hosts: web\n", "- hosts: web\n  gather_facts: false\n")
	s.play(t, lab.WriteFile(t, s.dir+"/compare.yml", compare), "-e", "readyd_release=3").Expect(t, 2, "1 of 1 services are not up", "errors")
}

// forwardToSSH lets a namespace with no route out log in to the guest, until the listener is closed.
func forwardToSSH(t *testing.T, listener net.Listener, g *lab.Guest) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := g.DialContext(t.Context(), "tcp", "127.0.0.1:22")
		if err != nil {
			client.Close()
			continue
		}
		pipe := func(to, from net.Conn) {
			_, _ = io.Copy(to, from) // ssh reports a broken connection
			to.Close()
		}
		go pipe(client, server)
		go pipe(server, client)
	}
}
