package text

import (
	"testing"
	"time"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{Decode([]byte("\xFF\xFE\xE9\x00\r\x00\n\x00")), "é\n"},
		{Decode([]byte("\xFE\xFF\x00\xE9\x00\r")), "é\n"},
		{Decode([]byte("\uFEFFa\xff")), "a\xff"}, // a secret's bytes stay as they are
		{Decode([]byte("a")), "a"},
		{Decode(nil), ""},
		{Cut("naïve words", 6), "na…"},
		{Line("a\x1b[2J\nb\xff", 20), "a [2J b\uFFFD"},
		{Suggest("TIMEOUTT", []string{"type", "timeout"}), `did you mean "timeout"?`},
		{Suggest("--deploy", []string{"--deadline", "--deployment"}), `did you mean "--deployment"?`},
		{Suggest("x", []string{"db", "web"}), "use one of db, web"},
		{Duration(1500 * time.Microsecond), "2ms"},
		{Duration(2340 * time.Millisecond), "2.3s"},
		{Duration(5 * time.Minute), "5m"},
		{Duration(90 * time.Second), "1m30s"},
		{Duration(2*time.Hour + 10*time.Second), "2h"},
		{Duration(100 * time.Hour), "4d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
