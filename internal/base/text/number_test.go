package text

import "testing"

func TestParseSize(t *testing.T) {
	for written, want := range map[string]int64{
		"0": 0, "512": 512, "1e+06": 1e6, "2 kB": 2000, "512M": 512 << 20, "512Mi": 512 << 20, " 1.5 GiB ": 3 << 29, "2gb": 2e9,
		"": -1, "M": -1, "-1M": -1, "1,5G": -1, "5 apples": -1, "NaN": -1, "inf": -1, "9999999P": -1, "2x": -1,
	} {
		got, err := ParseSize(written)
		if err != nil {
			got = -1
		}
		if got != want {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", written, got, err, want)
		}
	}
}

func TestNumbersAreWordedBriefly(t *testing.T) {
	for _, c := range [][2]string{
		{Number(20260102030405), "20260102030405"}, {Number(1.0 / 3), "0.3333"}, {Number(0.00001), "0.00001"}, {Number(-2), "-2"},
		{Size(0), "0 B"}, {Size(1536), "1.5 KiB"}, {Size(123456789), "118 MiB"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
