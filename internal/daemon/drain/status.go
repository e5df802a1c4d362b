package drain

import "time"

// Heartbeat is the longest that the control socket's stream stays silent.
const Heartbeat = time.Second

// Request starts a drain through the control socket.
type Request struct {
	With    []string      `json:"with,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"` // 0 for the role's own
	DryRun  bool          `json:"dry_run,omitempty"`
	// Holder is whose hold the drain places; "" for "drain".
	Holder string `json:"holder,omitempty"`
}

// Step is how far a drain has come.
type Step string

// The steps. Granted and Refused are final.
const (
	Asking     Step = "asking"
	Waiting    Step = "waiting"    // too few peers; no claim is made
	Confirming Step = "confirming" // enough peers, once their probes have run again
	Evacuating Step = "evacuating" // held, and the command runs
	Checking   Step = "checking"   // held, and the peers are asked a last time
	Granted    Step = "granted"
	Refused    Step = "refused"
)

// Standing is what a peer's answer means for the count.
type Standing string

// The standings. Only Counted counts.
const (
	Counted  Standing = "counted"
	Stale    Standing = "stale"    // ready, on evidence from before the question
	Blocking Standing = "blocking" // not ready, leaving, untrusted or unreachable
	Excluded Standing = "excluded" // this node, its batch, or a node listed twice
	Unheard  Standing = "unheard"  // enough others answered first
)

// Status is a drain's progress or result. The control socket streams it, one to a line.
type Status struct {
	Step   Step `json:"step"`
	DryRun bool `json:"dry_run"`
	// Timeout is the drain's limit, in seconds.
	Timeout float64 `json:"timeout"`
	// Cause says why a drain was refused.
	Cause string `json:"cause,omitempty"`
	// Changed means that this drain was granted, and the role was not drained already.
	Changed bool `json:"changed"`
	// Held says of a result whether the role is now out of service.
	Held    bool   `json:"held"`
	Keep    int    `json:"keep"`
	Counted int    `json:"counted"`
	Peers   []Peer `json:"peers"`
	// Output is what a failed command printed. It may hold secrets.
	Output string `json:"output,omitempty"`
}

// Final reports whether the drain is over.
func (s *Status) Final() bool { return s.Step == Granted || s.Step == Refused }

// Peer is one entry of the peer list, as the latest round found it.
type Peer struct {
	Address  string   `json:"address"`
	Name     string   `json:"name,omitempty"`
	Standing Standing `json:"standing"`
	Why      string   `json:"why"`

	identity identity
	with     bool
	answered bool
}

func (d *Drain) status(step Step) Status {
	return Status{Step: step, DryRun: d.DryRun, Timeout: d.Timeout.Seconds(), Keep: d.Keep, Counted: d.census.count(Counted), Peers: d.census.peers}
}
