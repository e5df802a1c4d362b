package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

const maxDocument = 1 << 20

// file keeps each role's statement in DIR/ROLE.json.
type file struct {
	folder
	nodeID string // "" until the first Send
}

func newFile(t *config.Table, r *Report) {
	t.Require("dir")
	f := &file{folder: folder{dir: filepath.Clean(t.Path("dir")), mode: readMode(t)}}
	r.Sender, r.Destination, r.Pace = f, f.dir, localPace
}

func (f *file) Send(ctx context.Context, messages []Message) error {
	m := messages[0]
	f.nodeID = m.Statement.Node.ID
	return f.replace(ctx, m.Statement.Role+".json", asLine(m.Document))
}

// Sweep spares another node's statement until it expires: two agents may share a folder.
func (f *file) Sweep(_ context.Context, keep func(string) bool) (swept []string, err error) {
	names, err := f.tidy()
	for _, name := range names {
		role, ok := strings.CutSuffix(name, ".json")
		if !ok || keep(role) {
			continue
		}
		path := filepath.Join(f.dir, name)
		s := readStatement(path)
		if s.JWS == "" || s.Role != role || s.State != readiness.Ready || s.Node.ID != f.nodeID && time.Now().Before(s.ExpiresAt) {
			continue
		}
		if failure := os.Remove(path); failure != nil {
			err = errors.Join(err, fmt.Errorf("cannot remove the stale %s: %w", path, text.WithoutPath(failure)))
			continue
		}
		swept = append(swept, role)
	}
	return swept, err
}

func (*file) Close() {}

// readStatement returns the zero Statement for a file that holds none.
func readStatement(path string) (s readiness.Statement) {
	in, err := os.Open(path)
	if err != nil {
		return s
	}
	defer in.Close()
	if json.NewDecoder(io.LimitReader(in, maxDocument)).Decode(&s) != nil {
		return readiness.Statement{}
	}
	return s
}

// asLine ends a document with one line end, as text tools expect.
func asLine(document []byte) []byte {
	if n := len(document); n > 0 && document[n-1] == '\n' {
		return document
	}
	return append(slices.Clip(document), '\n')
}

func fileHelp() config.Help {
	return config.Help{
		About:   "Each role's statement in `DIR/ROLE.json`.",
		Example: `dir = "/run/readyd/roles"`,
		Keys: map[string]string{
			"dir":  "The folder, which is created if it is missing.",
			"mode": "The files' permissions.",
		},
	}
}
