package journal

import (
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for fields, want := range map[string]Entry{
		`"MESSAGE":"up \"now\"","_PID":"17"`:  {Message: `up "now"`, PID: 17},
		`"MESSAGE":[27,91,109,255]`:           {Message: "\x1b[m\xff"},
		`"MESSAGE":["one",[116,119,111]]`:     {Message: "one\ntwo"},
		`"MESSAGE":"Started shop","_PID":"1"`: {Message: "Started shop", PID: 1, FromManager: true},
		`"MESSAGE":null,"N_DROPPED":"12"`:     {Dropped: 12},
	} {
		want.Cursor = "c"
		if got, ok := parse(`{"__CURSOR":"c",` + fields + "}"); !ok || got != want {
			t.Errorf("%s gave %+v", fields, got)
		}
	}
	for _, line := range []string{"", "-- No entries --", `{"MESSAGE":"a"}`, `{"__CURSOR":"c","MESSAGE":"cut`} {
		if got, ok := parse(line); ok {
			t.Errorf("%s gave %+v", line, got)
		}
	}
}

func TestLimiterDoubtsUntilALineGetsThrough(t *testing.T) {
	units := parseUnits("Id=shop.service\nLoadState=loaded\nLogRateLimitBurst=5\nLogRateLimitIntervalUSec=1min 30s\n")
	l, at := NewLimiter(units), time.Unix(1000, 0)
	write := func(lines, priority int) {
		for range lines {
			at = at.Add(time.Second)
			l.Note(Entry{Unit: "shop.service", Time: at, Priority: priority})
		}
	}
	doubts := func(want bool) {
		t.Helper()
		if l.MayDrop(at.Add(time.Millisecond)) != want {
			t.Errorf("want %t", want)
		}
	}
	write(4, 6)
	write(4, 3)
	doubts(false)
	write(1, 5)
	doubts(true)
	at = at.Add(l.Interval())
	write(1, 3)
	doubts(true)
	write(1, 6)
	doubts(false)
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"__CURSOR":"c","__REALTIME_TIMESTAMP":"1","MESSAGE":["a",[98]]}` + "\n")
	f.Fuzz(func(t *testing.T, output string) {
		_ = decode(strings.NewReader(output), func(e Entry) {
			if e.Cursor == "" {
				t.Errorf("%+v cannot be gone on from", e)
			}
		})
	})
}
