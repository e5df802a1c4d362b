package store

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// DeploymentLimit is how many deployments are listed per role.
const DeploymentLimit = 100

// Outcome is how a deployment went.
type Outcome string

// The outcomes. The current deployment has its role's state instead.
const (
	// Good was ready when the next change started.
	Good Outcome = "good"
	// Regressed had been ready, but is not good.
	Regressed Outcome = "regressed"
	// Failed was never ready, and had failed.
	Failed Outcome = "failed"
	// Unfinished was replaced before it was ready or had failed.
	Unfinished Outcome = "unfinished"
)

// Deployment is the record of one deployment.
type Deployment struct {
	ID string `json:"deployment"`
	// BeganAt is zero for one that began under a release that did not keep it.
	BeganAt time.Time `json:"began_at,omitzero"`
	// TimeToReady is in seconds, and nil if it was never ready or BeganAt is zero.
	TimeToReady *float64 `json:"time_to_ready"`
	Dips        int      `json:"dips"`
	Restarts    int      `json:"restarts"`
	Outcome     Outcome  `json:"outcome"`
	Cause       string   `json:"cause,omitempty"`
	Current     bool     `json:"current,omitempty"`
}

// Same reports whether two records are of one begin.
func (d Deployment) Same(other Deployment) bool {
	return d.ID == other.ID && d.BeganAt.Equal(other.BeganAt)
}

func (d *Dir) deploymentsDir() string { return filepath.Join(d.path, "deployments") }

func (d *Dir) deploymentsFile(role string) string {
	return filepath.Join(d.deploymentsDir(), role+".jsonl")
}

// Deployments returns a role's finished deployments, oldest first. After a begin
// that was cut short, the last of them is still the current one.
func (d *Dir) Deployments(role string) ([]Deployment, error) {
	return readLines(d.deploymentsFile(role), func(d *Deployment) bool { return d.Outcome != "" })
}

// AddDeployment returns once the disk has the record, in place of any earlier one of the same begin.
func (d *Dir) AddDeployment(ctx context.Context, role string, finished Deployment) error {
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
