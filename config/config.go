// Package config turns readyd's TOML files into typed settings, and reports
// every mistake in them with its file and line.
//
// It knows no probe or report type. Each type reads its own keys from a [Table].
package config

import "time"

// Config is a whole configuration.
type Config struct {
	Agent Agent
	// Roles lists each role after those that it requires.
	Roles []*Role
	// Reports is sorted by name.
	Reports []*Report
	// Files lists the files that were read, in order.
	Files []string
	// Warnings lists what is accepted but probably not meant, one line each.
	Warnings []string
}

// Agent holds the [agent] table.
type Agent struct {
	Listen      string // "" for no listener
	Name        string // "" for the certificate's or the host's name
	Labels      map[string]string
	TLS         *TLS
	Token       Secret
	Key         string
	Certificate string
	LogLevel    string
}

// Role holds a [role.R] table, gathered from every file that adds to it.
type Role struct {
	Name       string
	Deadline   time.Duration
	Settle     time.Duration
	Grace      time.Duration
	FlapLimit  int // 0 turns flap detection off
	FlapWindow time.Duration
	Requires   []string
	// SettleRuns is how many runs each probe must pass while the role settles. It is 0 if settle is set.
	SettleRuns int
	// Trial is how long a deployment must serve before it is ready.
	Trial time.Duration
	// Latch keeps a deployment that was never ready failed until the next begin.
	Latch bool
	// After a hold, traffic has Notice to stop coming, and then Linger to leave Ports.
	Notice, Linger time.Duration
	Ports          []int
	// Probes is sorted by name.
	Probes []*Probe
	// Drain is nil unless the role has a drain table.
	Drain *Table

	// Hash identifies the role's settings and may be published: it covers no
	// secret. It is set once Load returns.
	Hash string
	// Fingerprint is like Hash but covers secrets too, so it must stay private.
	Fingerprint string

	table *Table
}

// Probe holds the keys of a [role.R.probe.P] table that are common to all types.
type Probe struct {
	Name     string
	Interval time.Duration
	Retry    time.Duration // 0 for the type's default
	Timeout  time.Duration // 0 for the type's default
	Attempts int
	Optional bool
	Negate   bool
	Phase    Phase
	// PublishOutput adds the first line of a failing run's output to its cause.
	PublishOutput bool
	// Table has "type" and the type's own keys.
	Table *Table
	// Fingerprint changes with the type's own keys, and not with those above. It
	// covers secrets, and is set once Load returns.
	Fingerprint string
}

// Phase says when a probe counts.
type Phase string

// The phases.
const (
	Always Phase = "always"
	// Start counts until the role is ready after a begin or a boot.
	Start Phase = "start"
	// Trial counts only during a deployment's trial.
	Trial Phase = "trial"
)

// Report holds the keys of a [report.N] table that are common to all types.
type Report struct {
	Name    string
	Roles   []string      // empty for all
	Refresh time.Duration // 0 for the type's default
	// Table has "type" and the type's own keys.
	Table *Table
	// Fingerprint changes with any of the report's settings. It covers secrets,
	// and is set once Load returns.
	Fingerprint string
}

// Load reads one file, or a folder's readyd.toml and conf.d/*.toml.
//
// It calls bind once, so that the caller can read the keys of each [Table];
// a key that nobody reads is a mistake. The error lists every mistake, one to a line.
func Load(path string, bind func(*Config)) (*Config, error) {
	found := &problems{secrets: newMasker()}
	files := readFiles(path, found)
	cfg := merge(files, found).settings()
	bind(cfg)
	for _, t := range found.tables {
		t.refuseUnread()
	}
	if err := found.err(); err != nil {
		return nil, err
	}
	for _, f := range files {
		cfg.Files = append(cfg.Files, f.path)
	}
	cfg.Warnings = found.warnings
	cfg.seal()
	return cfg, nil
}

// seal computes the hashes.
func (c *Config) seal() {
	for _, r := range c.Roles {
		if r.Hash == "" {
			r.seal()
		}
	}
	for _, r := range c.Reports {
		_, r.Fingerprint = digest(r.Table)
	}
}

// seal computes the role's hashes, and returns its tables.
func (r *Role) seal() []*Table {
	tables := []*Table{r.table}
	for _, p := range r.Probes {
		tables = append(tables, p.Table)
		p.Fingerprint = p.Table.digestWithout("interval", "retry", "timeout", "attempts", "optional", "phase", "publish_output")
	}
	if r.Drain != nil {
		tables = append(tables, r.Drain)
	}
	r.Hash, r.Fingerprint = digest(tables...)
	return tables
}

// Finish is for a bind function that has read all it will of the role's tables. It empties
// them, so that the next role can use their memory: they take thrice what a probe keeps.
func (r *Role) Finish() {
	for _, t := range r.seal() {
		t.refuseUnread()
		*t = Table{path: t.path, at: t.at, found: t.found, public: map[string]string{}}
	}
}
