// Command extend is a readyd agent with one more probe type and one more report type.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/readyd/readyd/agent"
	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/report"
)

// newSpool passes while a folder holds at most max files.
func newSpool(keys *probe.Keys) probe.Checker {
	keys.Require("dir")
	dir, most := keys.PathText("dir"), keys.Int("max", 0, 0)
	return probe.CheckFunc(func(context.Context, probe.Input) probe.Result {
		files, err := os.ReadDir(dir.Value()) // with any ${deployment} filled in
		if err != nil {
			return probe.Unknown("%v", err)
		} else if len(files) > most {
			return probe.No("%d files are waiting", len(files))
		}
		return probe.Pass()
	})
}

// newPrint writes each verdict to the standard output.
func newPrint(keys *config.Table, r *report.Report) {
	prefix := keys.String("prefix", "")
	r.Sender = report.SendFunc(func(_ context.Context, m report.Message) error {
		_, err := fmt.Println(prefix, m.Statement.Role, m.Statement.Deployment, m.Statement.State)
		return err
	})
}

func main() {
	o := agent.Options{Probes: probe.Builtin(), Reports: report.Builtin()}
	o.Probes["spool"] = probe.Type{New: newSpool}
	o.Reports["print"] = report.Type{New: newPrint}
	flag.StringVar(&o.Config, "config", "/etc/readyd", "a TOML file, or a folder")
	flag.StringVar(&o.StateDir, "state-dir", "/var/lib/readyd", "the state folder")
	flag.StringVar(&o.Socket, "socket", "/run/readyd/readyd.sock", "the control socket")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := agent.Run(ctx, o); err != nil {
		log.Fatal(err)
	}
}
