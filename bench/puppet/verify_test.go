//go:build bench

// Package puppet measures what readyd::verify_services adds to a Puppet run.
package puppet

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

const (
	services = 50
	runs     = 5
	goal     = 3 * time.Second
)

// The cost is all on the node, so no server takes part.
func TestVerifyServices(t *testing.T) {
	root, binary := lab.Root(t), lab.Binary(t)
	testdata := root + "/e2e/puppet/testdata/"
	boot := lab.Isolated(t).Start(t, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", testdata+"boot", lab.Dir(t))
	lab.Eventually(t, "the machine to boot", func() error {
		if !strings.Contains(boot.Output(), "booted") {
			return errors.New(boot.Output())
		}
		return nil
	})
	command := func(args ...string) *exec.Cmd {
		enter := []string{"--target", fmt.Sprint(boot.PID()), "--net", "--mount", fmt.Sprintf("--pid=/proc/%d/ns/pid_for_children", boot.PID()), "--"}
		return exec.Command("nsenter", append(enter, args...)...)
	}
	lab.Run(t, command("sh", "-ec", `install "$1" /usr/bin/readyd; mkdir -p /etc/readyd/conf.d; "$2" "$3"`,
		"-", binary, testdata+"add-services", fmt.Sprint(services))).Expect(t, 0)
	lab.Start(t, command("readyd", "serve"))

	apply := func(verify bool, code int) time.Duration {
		start := time.Now()
		lab.Run(t, command("puppet", "apply", "--modulepath", root+"/packaging/puppet", "--detailed-exitcodes", "-e", fmt.Sprintf(`
			class { 'readyd': package_manage => false, service_manage => false, verify_services => %v }
			Integer[1, %d].each |$i| { service { "svc${i}": ensure => running } }`, verify, services))).Expect(t, code)
		return time.Since(start)
	}
	median := func(verify bool) time.Duration {
		apply(verify, 2)
		var times []time.Duration
		for range runs {
			times = append(times, apply(verify, 0))
		}
		slices.Sort(times)
		t.Logf("verify_services %v: %v", verify, times)
		return times[runs/2]
	}
	without := median(false)
	added := median(true) - without
	t.Logf("with %d services and no change, a run of %v takes %v longer", services, without.Round(time.Millisecond), added.Round(time.Millisecond))
	if added > goal {
		t.Errorf("the goal is %v", goal)
	}
}
