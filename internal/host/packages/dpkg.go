package packages

import (
	"context"
	"os"
	"path/filepath"
)

type dpkg struct{ dir string }

// While dpkg runs, and after it was killed, the news is in updates and not yet in status.
func (d dpkg) files(context.Context) ([]string, error) {
	status := filepath.Join(d.dir, "status")
	if info, err := os.Stat(status); err == nil && info.Size() == 0 {
		return nil, nil // dpkg is only a tool here
	}
	updates, err := filepath.Glob(filepath.Join(d.dir, "updates", "[0-9]*"))
	return append(updates, status), err
}

func (d dpkg) query(ctx context.Context, names []string) (found []Package, err error) {
	const format = `${Package}\t${Architecture}\t${Version}\t${db:Status-Status}\t${db:Status-Eflag}\n`
	rows, err := ask(ctx, append([]string{"dpkg-query", "--admindir", d.dir, "--show", "--showformat", format, "--"}, names...), 1, 5)
	for _, row := range rows {
		p := Package{Name: row[0], Arch: row[1], Version: row[2]}
		switch status, flag := row[3], row[4]; {
		case status == "not-installed", status == "config-files":
			continue
		// A package with triggers left is configured, and any other's installation can set them off.
		case status != "installed" && status != "triggers-pending" && status != "triggers-awaited":
			p.Unfinished = status
		case flag != "ok":
			p.Unfinished = flag
		}
		found = append(found, p)
	}
	return found, err
}
