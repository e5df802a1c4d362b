package report

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/readyd/readyd/config"
)

// facter keeps the external fact "readyd" in DIR/readyd.json. Facter does not
// merge one fact from several files, so that file holds every role.
type facter struct{ folder }

func newFacter(t *config.Table, r *Report) {
	if t.Has("dir") {
		t.Require("dir")
	}
	dir := filepath.Clean(cmp.Or(t.Path("dir"), "/etc/facter/facts.d"))
	r.Sender = facter{folder{dir: dir, mode: readMode(t), durable: true}}
	r.Destination, r.Whole, r.Pace = dir, true, localPace
}

func (f facter) Send(ctx context.Context, messages []Message) error {
	data, err := json.MarshalIndent(map[string]fact{factName: newFact(messages)}, "", "  ")
	if err != nil {
		return err
	}
	return f.replace(ctx, factName+".json", asLine(data))
}

func (f facter) Sweep(context.Context, func(string) bool) ([]string, error) {
	_, err := f.tidy()
	return nil, err
}

func (facter) Close() {}

func facterHelp() config.Help {
	return config.Help{
		About: "Every role's verdict in the external fact `readyd`.",
		Keys: map[string]string{
			"dir":  "The folder of external facts; the file is `readyd.json`.",
			"mode": "The file's permissions.",
		},
	}
}
