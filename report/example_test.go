package report_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

// A type that prints each verdict after a prefix.
func ExampleTypes() {
	types := report.Builtin()
	types["print"] = report.Type{New: func(t *config.Table, r *report.Report) {
		prefix := t.String("prefix", "readyd:")
		r.Destination = prefix
		r.Sender = report.SendFunc(func(_ context.Context, m report.Message) error {
			_, err := fmt.Println(prefix, m.Statement.Role, m.Statement.State)
			return err
		})
	}}

	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	_ = os.WriteFile(filepath.Join(dir, "readyd.toml"), []byte("[report.console]\ntype = 'print'\nprefix = 'now:'"), 0o600)
	var r *report.Report
	if _, err := config.Load(dir, func(c *config.Config) { r = types.New(c.Reports[0]) }); err != nil {
		fmt.Println(err)
		return
	}
	_ = r.Sender.Send(context.Background(), []report.Message{{Statement: &readiness.Statement{Role: "web", State: readiness.Ready}}})
	// Output: now: web ready
}
