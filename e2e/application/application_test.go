//go:build e2e

// Package application runs the examples in a guest, under the unit that is shipped.
package application

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

type machine struct {
	*lab.Guest
	ca *standin.Certificate
}

func TestInTheShippedUnit(t *testing.T) {
	binary := lab.Binary(t)
	m := machine{Guest: lab.StartGuest(t)}
	m.ca = (*standin.Certificate)(nil).Issue(t, "ca", standin.AsCA, lasting(365))
	m.Put(t, binary, "/usr/bin/readyd")
	m.Put(t, filepath.Join(lab.Root(t), "packaging/readyd.service"), "/etc/systemd/system/readyd.service")
	m.Put(t, m.ca.File, "/etc/shop/ca.pem")
	m.Put(t, "testdata/install.sh", "/root/install.sh")
	m.certify(t, 30)
	m.Run(t, "mkdir -p /etc/readyd/conf.d; bash /root/install.sh")

	t.Run("disk sees the host", m.disks)
	t.Run("the manual's roles", m.manual)
	t.Run("twelve probes", m.shop)
	t.Run("PostgreSQL and HAProxy", m.servers)
}

func lasting(days int) func(*x509.Certificate) {
	return func(c *x509.Certificate) { c.NotAfter = time.Now().AddDate(0, 0, days) }
}

func (m machine) certify(t *testing.T, days int) {
	cert := m.ca.Issue(t, "shop.example.com", lasting(days))
	m.Put(t, cert.File, "/etc/shop/cert.pem")
	m.Put(t, cert.KeyFile, "/etc/shop/key.pem")
}

// use makes the examples the agent's whole configuration, with the patience that an
// emulated processor needs.
func (m machine) use(t *testing.T, examples ...string) {
	m.Run(t, "rm -f /etc/readyd/conf.d/*")
	for _, name := range examples {
		m.Put(t, filepath.Join(lab.Root(t), "examples", name+".toml"), "/etc/readyd/conf.d/"+name+".toml")
	}
	m.reloadPatiently(t)
}

func (m machine) reloadPatiently(t *testing.T) {
	m.Run(t, `sed -i -e 's/^type = .*/&\ntimeout = 60\nretry = 3/' -e 's/^deadline = .*/deadline = "10m"\nsettle = 4/' /etc/readyd/conf.d/*
		readyd reload`)
}

// manual takes the shop's probes in docs/probes.md through a sound release, a bad one and the way back.
func (m machine) manual(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(lab.Root(t), "docs/probes.md"))
	if err != nil {
		t.Fatal(err)
	}
	role := "[role.manual]\ndeadline = '1m'\n"
	for _, block := range regexp.MustCompile("(?s)```toml\n(\\[role\\.shop\\..*?)```").FindAllStringSubmatch(string(page), -1) {
		role += strings.ReplaceAll(block[1], "[role.shop.", "[role.manual.")
	}
	m.Run(t, "rm -f /etc/readyd/conf.d/*")
	m.Write(t, "/etc/readyd/conf.d/manual.toml", role, 0o644)
	m.reloadPatiently(t)
	const sound = "readyd begin manual --deployment 1.4.2; readyd wait manual --deployment 1.4.2 --timeout 4m"
	m.Run(t, sound)
	m.Run(t, "readyd begin manual --deployment 1.4")
	m.await(t, "manual", map[string]string{"health": "fail:", "release": "fail:", "package": "fail:", "schema": "pass:", "migrations": "pass:"})
	m.Run(t, sound)
}

// await polls until each named probe's "result: cause" holds its text.
func (m machine) await(t *testing.T, role string, want map[string]string) (s readiness.Statement) {
	t.Helper()
	lab.Eventually(t, "the probes of "+role, func() error {
		time.Sleep(time.Second) // polls are dear on an emulated processor
		if err := json.Unmarshal([]byte(m.Run(t, "curl -s 127.0.0.1:7323/v1/roles/"+role)), &s); err != nil {
			return err
		}
		shown := map[string]string{}
		for _, p := range s.Probes {
			shown[p.Name] = fmt.Sprintf("%s: %s", p.Result, p.Cause)
		}
		for name, text := range want {
			if !strings.Contains(shown[name], text) {
				return fmt.Errorf("%s lacks %q in %q", name, text, shown)
			}
		}
		return nil
	})
	return s
}

func (m machine) disks(t *testing.T) {
	m.Write(t, "/etc/readyd/conf.d/disks.toml", `[role.disks.probe]
		etc_writable = { type = "disk", path = "/etc", writable = true, retry = 1 }
		etc_mounted = { type = "disk", path = "/etc", mounted = true, retry = 1 }
		home = { type = "disk", path = "/home/data", mounted = true, writable = true, retry = 1 }
		sandbox = { type = "exec", command = "findmnt /etc && test ! -w /etc", retry = 5 }`, 0o644)
	m.Run(t, "mkdir /home/data; readyd reload")
	m.await(t, "disks", map[string]string{"sandbox": "pass:", "etc_writable": "pass:", "etc_mounted": "nothing is mounted", "home": "nothing is mounted"})
	m.Run(t, "mount -t tmpfs none /home/data")
	m.await(t, "disks", map[string]string{"home": "pass:"})
	// This changes the host's mount alone, and not the sandbox's copy of it.
	m.Run(t, "mount -o remount,bind,ro /home/data")
	m.await(t, "disks", map[string]string{"home": "read-only"})
}

func (m machine) servers(t *testing.T) {
	m.use(t, "postgresql", "haproxy")
	m.Run(t, `systemctl start haproxy; echo >>/etc/haproxy/haproxy.cfg; systemctl reload haproxy
		readyd begin postgresql --deployment 1; readyd begin haproxy --deployment 1; readyd wait postgresql haproxy --timeout 4m
		echo nonsense >>/etc/haproxy/haproxy.cfg; ! systemctl reload haproxy`)
	m.Run(t, "readyd begin haproxy --deployment 2")
	m.await(t, "haproxy", map[string]string{"worker": "pass:", "service": "a reload was refused"})
}

func (m machine) shop(t *testing.T) {
	m.use(t, "shop")
	m.Run(t, `systemd-run --unit customers sh -c 'while :; do curl -s --rate 10/s "127.0.0.1:8000/[1-1000]" >/dev/null; sleep 1; done'
		readyd begin shop --deployment 1.4.2; readyd wait shop --deployment 1.4.2 --timeout 4m`)
	if s := m.await(t, "shop", nil); len(s.Probes) != 12 || strings.Contains(fmt.Sprintf("%+v", s.Probes), "Type:exec") {
		t.Errorf("want twelve probes and no script, got %+v", s.Probes)
	}

	m.Run(t, "touch /run/buggy; readyd begin shop --deployment 1.4.2")
	m.await(t, "shop", map[string]string{"errors": "fail:"})
	m.Run(t, `readyd deploy shop --deployment 1.4.2 --timeout 4m -- sh -c 'rm /run/buggy; systemctl restart shop'`)

	m.certify(t, 5)
	m.Run(t, `systemctl stop customers master; systemctl reload nginx
		echo 'debug = true' >>/etc/shop/shop.conf; sed -i 's/ payments.example.com//' /etc/hosts
		head -c 9500K /dev/zero >/var/lib/shop/orders
		runuser -u postgres -- psql shop -c 'update schema_migrations set version = 41'
		readyd prepare shop; readyd begin shop --deployment 1.4.3; curl -s 127.0.0.1:8000/complain`)
	m.await(t, "shop", map[string]string{
		"service": "pass:", "port": "pass:",
		"health": `is not "1.4.3"`, "package": "not 1.4.3", "config": "forbidden", "migration": "under min = 42", "dns": "fail:",
		"replication": "link to its master is down", "certificate": "must last another", "disk": "under min_free", "log": "fail:",
	})
	m.Run(t, "systemctl stop shop nginx")
	m.await(t, "shop", map[string]string{"service": "fail:", "port": "connection refused"})
}
