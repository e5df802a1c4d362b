package store

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/readyd/readyd/internal/judge/stored"
)

// DeploymentLimit is how many deployments are listed per role.
const DeploymentLimit = 100

func (d *Dir) deploymentsDir() string { return filepath.Join(d.path, "deployments") }

func (d *Dir) deploymentsFile(role string) string {
	return filepath.Join(d.deploymentsDir(), role+".jsonl")
}

// Deployments returns a role's finished deployments, oldest first. After a begin
// that was cut short, the last of them is still the current one.
func (d *Dir) Deployments(role string) ([]stored.Deployment, error) {
	return readLines(d.deploymentsFile(role), func(d *stored.Deployment) bool { return d.Outcome != "" })
}

// AddDeployment returns once the disk has the record, in place of any earlier one of the same begin.
func (d *Dir) AddDeployment(ctx context.Context, role string, finished stored.Deployment) error {
	list, err := d.Deployments(role)
	if err == nil {
		err = os.MkdirAll(d.deploymentsDir(), 0o700)
	}
	if err != nil {
		return err
	}
	list = append(slices.DeleteFunc(list, finished.Same), finished)
	return replace(ctx, d.deploymentsFile(role), encodeLines(header(), list[max(len(list)-DeploymentLimit, 0):]))
}
