//go:build e2e

// Package reports tests the reports against real facter, Puppet and etcd.
package reports

import (
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// webRole is ready once it is marked.
const webRole = `
[role.web]
settle = 0
[role.web.probe.done]
type = "mark"
`

// deploy makes an agent's role web ready for a deployment.
func deploy(t *testing.T, a *lab.Agent, id string) {
	t.Helper()
	a.Readyd(t, "begin", "web", "--deployment", id).Expect(t, 0)
	a.Readyd(t, "mark", "web", "done").Expect(t, 0)
	a.Await(t, "web", readiness.Ready)
}

// behind waits until `status` tells of a report's trouble.
func behind(t *testing.T, a *lab.Agent, words string) {
	t.Helper()
	eventuallyPrints(t, words, func() string { return a.Readyd(t, "status").String() })
}

func eventuallyPrints(t *testing.T, want string, output func() string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("the output to hold %q", want), func() error {
		if got := output(); !strings.Contains(got, want) {
			return fmt.Errorf("it is:\n%s", got)
		}
		return nil
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// issue returns the files of a certificate for both servers and clients.
func issue(t *testing.T, ca *standin.Certificate, commonName string, addresses ...string) (cert, key string) {
	issued := ca.Issue(t, commonName, func(c *x509.Certificate) {
		c.Subject.Organization, c.DNSNames = []string{"test"}, nil
		for _, address := range addresses {
			c.IPAddresses = append(c.IPAddresses, net.ParseIP(address))
		}
	})
	return issued.File, issued.KeyFile
}
