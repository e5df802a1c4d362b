package netclient

import "testing"

func FuzzAnAddressReadsBack(f *testing.F) {
	for _, seed := range []string{"db1", "tcp://[::1]:6379", "*:80", "unix:/run/a.sock", "@name", "bücher.example:1", "user:secret@db", "%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		first, err := ParseAddress(address, "5432")
		if err != nil {
			return
		}
		if first.Network == "tcp" && first.Host == "" || first.Network != "tcp" && first.Network != "unix" {
			t.Errorf("got %+v", first)
		}
		if again, err := ParseAddress(first.Network+":"+first.Address, ""); first.literal.IsValid() && (err != nil || again != first) {
			t.Errorf("%+v reads back as %+v, %v", first, again, err)
		}
	})
}
