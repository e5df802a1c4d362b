package snapshot

import "testing"

func FuzzDecode(f *testing.F) {
	f.Add(`{"version":2,"listeners":[{"address":"udp:[::]:700"}],"mounts":[{"point":"/a/b"},{"point":""}]}`, "*")
	f.Fuzz(func(t *testing.T, stored, ignore string) {
		s, err := Decode(stored)
		if err != nil {
			return
		}
		missingFrom(nil, s.Mounts, Ignore{ignore})
		if again, err := Decode(s.Encode()); err != nil || again.Size() != s.Size() {
			t.Errorf("%q was stored again as %q, %v", stored, s.Encode(), err)
		}
	})
}
