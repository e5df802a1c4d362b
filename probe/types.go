package probe

import (
	"context"
	"time"

	"github.com/readyd/readyd/config"
)

// Types is a table of probe types, by the name that the type key gives.
type Types map[string]Type

// Type is one kind of probe.
type Type struct {
	// New reads the type's keys. It touches nothing on the machine.
	New func(*Keys) Checker
	// Timeout is the default of the timeout key; 0 for 3 s.
	Timeout time.Duration
	// Help describes the type and its own keys. It may be nil.
	Help func() config.Help
}

// Builtin returns the types that readyd comes with. The caller may add to it.
func Builtin() Types {
	return Types{
		"compare":  {New: newCompare, Help: compareHelp, Timeout: 30 * time.Second},
		"disk":     {New: newDisk, Help: diskHelp},
		"dns":      {New: newDNS, Help: dnsHelp},
		"exec":     {New: newExec, Help: execHelp, Timeout: 10 * time.Second},
		"file":     {New: newFile, Help: fileHelp},
		"grpc":     {New: newGRPC, Help: grpcHelp},
		"http":     {New: newHTTP, Help: httpHelp},
		"log":      {New: newLog, Help: logHelp, Timeout: 10 * time.Second},
		"mark":     {New: newMark, Help: markHelp},
		"metric":   {New: newMetric, Help: metricHelp},
		"package":  {New: newPackage, Help: packageHelp, Timeout: 10 * time.Second},
		"peers":    {New: newPeers, Help: peersHelp},
		"process":  {New: newProcess, Help: processHelp},
		"quorum":   {New: newQuorum, Help: quorumHelp},
		"redis":    {New: newRedis, Help: redisHelp},
		"service":  {New: newService, Help: serviceHelp},
		"snapshot": {New: newSnapshot, Help: snapshotHelp, Timeout: 10 * time.Second},
		"sql":      {New: newSQL, Help: sqlHelp},
		"tcp":      {New: newTCP, Help: tcpHelp},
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
