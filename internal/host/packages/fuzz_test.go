package packages

import "testing"

func FuzzVersions(f *testing.F) {
	f.Add("1:1.4.2-3", "1.4.2", false)
	f.Add("1.4-0.1.rc1", "1.4", true)
	f.Fuzz(func(t *testing.T, have, want string, fromRPM bool) {
		p := Package{Version: have, fromRPM: fromRPM}
		_, upstream, revision := split(have)
		if p.HasVersion(want) && len(want) < len(upstream) {
			t.Errorf("%q passes for %q, which is only a part of it", have, want)
		}
		if enough, err := p.IsAtLeast(want); enough && err != nil {
			t.Errorf("%q with the revision %q passes, though %v", have, revision, err)
		}
	})
}
