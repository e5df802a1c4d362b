//go:build e2e

package lab

import (
	"errors"
	"path/filepath"
	"testing"
	"time"
)

func TestADeadMountHangsItsNodeOnly(t *testing.T) {
	node, dir := Host().PrivateMounts(t), Dir(t)
	file := WriteFile(t, filepath.Join(dir, "file"), "beneath")
	revive := DeadMount(t, node, dir)
	stuck := node.Start(t, "cat", file)
	Consistently(t, 300*time.Millisecond, "the hang", func() error {
		if !stuck.Running() {
			return errors.New(stuck.Output())
		}
		return nil
	})
	Host().Run(t, "cat", file).Expect(t, 0, "beneath")
	revive()
	stuck.Wait(t)
	node.Run(t, "cat", file).Expect(t, 0, "beneath")
}
