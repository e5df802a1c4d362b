package probe

import "github.com/readyd/readyd/config"

// Keys hands a type the keys of one probe.
type Keys struct {
	*config.Table
	host  *Host
	probe *Probe
}

// refuseEmpty is for keys that may be left out, but are a mistake when empty,
// as a template leaves them whose variable is unset.
func refuseEmpty(t *Keys, keys ...string) {
	for _, key := range keys {
		if t.Has(key) {
			t.Require(key)
		}
	}
}
