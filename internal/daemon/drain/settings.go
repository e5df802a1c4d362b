package drain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/remote/nodes"
)

// Settings holds a [role.R.drain] table.
type Settings struct {
	// Secrets masks what the commands print.
	Secrets       *config.Masker
	Peers         *nodes.Peers
	Keep          int
	Command, Undo []string
	// Timeout limits a drain that asks for no limit of its own, and each run of Undo.
	Timeout time.Duration
}

// Read reads a drain table, which records any mistake. size is the largest that
// a quorum probe of the role declares, or 0.
func Read(t *config.Table, size int) *Settings {
	s := &Settings{
		Secrets: t.Masker(),
		Peers:   nodes.FromTable(t, "peers", "peers_file"),
		Keep:    t.Int("keep", 0, 1),
		Command: t.Command("command"),
		Undo:    t.Command("undo"),
		Timeout: t.Duration("timeout", 30*time.Minute, time.Millisecond),
	}
	for _, key := range []string{"command", "undo"} {
		if t.Has(key) {
			t.Require(key)
		}
	}
	switch {
	case t.Has("keep"):
	case size == 0:
		t.Errorf("keep", "keep is missing, and no quorum probe gives a size; set it to the number of other nodes that must stay ready")
	default:
		s.Keep = size/2 + 1
	}
	if listed := s.Peers.Listed(); listed > 0 && listed < s.Keep {
		t.Errorf("peers", "%d nodes must stay, but peers lists only %d, so no drain could be granted; list them all, or lower keep", s.Keep, listed)
	}
	return s
}

// Plan reads the peer list, and checks a request against it.
func (s *Settings) Plan(r Request) (Plan, error) {
	peers, err := s.Peers.List()
	if err != nil {
		return Plan{}, err
	}
	p := Plan{
		Peers: peers, Keep: s.Keep, HasCommand: s.Command != nil, HasUndo: s.Undo != nil,
		Timeout: cmp.Or(r.Timeout, s.Timeout), DryRun: r.DryRun, Holder: r.Holder,
	}
	for _, with := range r.With {
		i := slices.IndexFunc(peers, func(peer string) bool { return nodes.Means(with, peer) })
		if i < 0 {
			return Plan{}, fmt.Errorf("--with %q is not in the peer list; %s", text.Cut(with, 80), text.Suggest(with, peers))
		}
		if !slices.Contains(p.With, peers[i]) {
			p.With = append(p.With, peers[i])
		}
	}
	return p, nil
}
