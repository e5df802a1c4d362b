// Package compare tells whether a release is worse than the one before it. It does no
// I/O: a release's figures are one plain struct, and [Judge] is a function of them.
package compare

import (
	"encoding/json"
	"errors"
	"time"
)

// Release is the figures of one release. Times and lengths of time are in seconds.
// Fields that are not stored matter only for the release on trial.
type Release struct {
	Version int `json:"version"`
	// Deployment is its id, or "" if it came before any.
	Deployment string    `json:"deployment,omitempty"`
	Taken      time.Time `json:"taken"`
	Programs   []Program `json:"programs,omitempty"`
	Timers     []Timer   `json:"timers,omitempty"`
	Host       Host      `json:"host"`
}

// Program is the figures of one unit, pattern of units, or kind of process.
type Program struct {
	Name string `json:"name"`
	// Trees is empty if it does not run.
	Trees []Tree `json:"trees,omitempty"`
	// Links has the links, such as "current", that lead to its folder. In a trial it has
	// those that have been switched since, and where each leads now.
	Links map[string]string `json:"links,omitempty"`
	// Listeners are as sockets.Parse reads them. Unfixed are those whose port or name may differ at each start.
	Listeners []string `json:"listeners,omitempty"`
	Unfixed   []string `json:"unfixed,omitempty"`
	// MayRest means that it need not have a process, as one that is started on demand.
	MayRest bool `json:"may_rest,omitempty"`
	// Closed says why its open files cannot be looked at, or is "".
	Closed string `json:"closed,omitempty"`
	// Age is how long it has run, and CPU the processor time that it has used in that time.
	Age float64 `json:"age,omitempty"`
	CPU float64 `json:"cpu,omitempty"`
	// Samples are two, a moment apart, of the release before, and span the trial of the one after.
	Samples []Sample `json:"samples,omitempty"`
	Log     Log      `json:"log"`

	Deaths Deaths `json:"-"`
	// Absent is how long it has had no process.
	Absent float64 `json:"-"`
	// Lingering means that processes of the release before still run beside its own.
	Lingering bool `json:"-"`
	// Forgave is when the last of those ended, if errors until then were put down to them.
	Forgave float64 `json:"-"`
}

// Tree is a process and its descendants.
type Tree struct {
	// Root and Workers, its children, are ids that no other process has had or will have.
	Root    string   `json:"root"`
	Workers []string `json:"workers,omitempty"`
	// Image tells the file that the root runs from any other.
	Image string `json:"image,omitempty"`
	// Code changes when the program or the scripts that it was started from do, on the disk.
	Code string `json:"code,omitempty"`
	// Folders is where its processes have their code, with no links in the names.
	Folders []string `json:"folders,omitempty"`
}

// Sample is one look at a program.
type Sample struct {
	At float64 `json:"at"`
	// What it holds. Processes include zombies, and Clients are connections to its ports.
	Memory    float64 `json:"memory,omitempty"`
	Files     float64 `json:"files,omitempty"`
	Threads   float64 `json:"threads,omitempty"`
	Processes float64 `json:"processes,omitempty"`
	Clients   float64 `json:"clients,omitempty"`
	// These count from the first sample. Packets are those that the whole host received.
	// Waited is how long its threads were ready to run, and had no processor.
	CPU      float64 `json:"cpu,omitempty"`
	Waited   float64 `json:"-"`
	Logged   float64 `json:"logged,omitempty"`
	Requests float64 `json:"requests,omitempty"`
	Packets  float64 `json:"packets,omitempty"`
}

// Deaths counts the processes that the kernel or systemd saw end badly.
type Deaths struct {
	// Faults died of a signal such as SIGSEGV, Killed of SIGKILL, and Exits are main processes that gave up.
	Faults, ForMemory, Killed, Exits int
	// Last words the latest, as in "SIGSEGV".
	Last string
}

// Timer is a systemd timer and its job.
type Timer struct {
	Name   string `json:"name"`
	Job    string `json:"job,omitempty"`
	Active bool   `json:"active,omitempty"`
	// Ran means that the job has run under this release, and Failure words how it last failed, if it did.
	Ran     bool   `json:"ran,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Host is what else runs on the machine.
type Host struct {
	// Snapshot is the stored form of one, or is empty, and Size counts what it holds.
	Snapshot json.RawMessage `json:"snapshot,omitempty"`
	Size     int             `json:"size,omitempty"`
	// Unreadable says why it could not be taken or compared.
	Unreadable string `json:"unreadable,omitempty"`
	// Lost has each thing that is no longer there, and for how long it has not been.
	Lost map[string]float64 `json:"-"`
}

// Program returns the program of that name, or an empty one.
func (r *Release) Program(name string) *Program {
	for i := range r.Programs {
		if r.Programs[i].Name == name {
			return &r.Programs[i]
		}
	}
	return &Program{Name: name}
}

// version is that of the stored form.
const version = 1

// Encode returns the stored form, which holds no text from a log and no path of a request.
func (r Release) Encode() (string, error) {
	r.Version = version
	stored, err := json.Marshal(r)
	return string(stored), err
}

// Decode reads the stored form. "" gives a Release with no programs.
func Decode(stored string) (r Release, err error) {
	if stored != "" && (json.Unmarshal([]byte(stored), &r) != nil || r.Version != version) {
		return Release{}, errors.New("this release of readyd cannot read the stored figures of the release before")
	}
	return r, nil
}
