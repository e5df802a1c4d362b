// Package footprint keeps the agent small, since it runs on every host for good.
package footprint

import "runtime/debug"

// Shed gives back the memory that was needed only to start or to reload, such as
// that of the parsed configuration.
func Shed() { debug.FreeOSMemory() }
