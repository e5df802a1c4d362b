package probe

import (
	"context"
	"time"
)

// Types is a table of probe types, by the name that the type key gives.
type Types map[string]Type

// Type is one kind of probe.
type Type struct {
	// New reads the type's keys. It touches nothing on the machine.
	New func(*Keys) Checker
	// Timeout is the default of the timeout key; 0 for 3 s.
	Timeout time.Duration
}

// Builtin returns the types that readyd comes with. The caller may add to it.
func Builtin() Types {
	return Types{
		"disk":     {New: newDisk},
		"dns":      {New: newDNS},
		"exec":     {New: newExec, Timeout: 10 * time.Second},
		"file":     {New: newFile},
		"grpc":     {New: newGRPC},
		"http":     {New: newHTTP},
		"log":      {New: newLog, Timeout: 10 * time.Second},
		"mark":     {New: newMark},
		"metric":   {New: newMetric},
		"package":  {New: newPackage, Timeout: 10 * time.Second},
		"peers":    {New: newPeers},
		"process":  {New: newProcess},
		"quorum":   {New: newQuorum},
		"redis":    {New: newRedis},
		"service":  {New: newService},
		"snapshot": {New: newSnapshot, Timeout: 10 * time.Second},
		"sql":      {New: newSQL},
		"tcp":      {New: newTCP},
	}
}

// Checker is one type's way to look. Check returns soon after ctx ends, and is
// never called twice at once.
type Checker interface {
	Check(ctx context.Context, in Input) Result
}

// CheckFunc is a Checker that needs no state of its own.
type CheckFunc func(ctx context.Context, in Input) Result

// Check calls f.
func (f CheckFunc) Check(ctx context.Context, in Input) Result { return f(ctx, in) }

// Preparer is a Checker that looks before a change, too. Prepare never runs at
// the same time as Check. What it returns is the next deployment's first [Span.Memo].
type Preparer interface {
	Prepare(ctx context.Context, in Input) (memo string, err error)
}

// watcher is a Checker that hears of changes, and so can be run early.
type watcher interface {
	watch(wake func()) (stop func())
}

// sized is a Checker that knows the declared size of a cluster.
type sized interface {
	size() int
}
