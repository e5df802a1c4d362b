package journal

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for fields, want := range map[string]Entry{
		`"MESSAGE":"up \"now\"","_PID":"17"`:  {Message: `up "now"`},
		`"MESSAGE":[27,91,109,255]`:           {Message: "\x1b[m\xff"},
		`"MESSAGE":["one",[116,119,111]]`:     {Message: "one\ntwo"},
		`"MESSAGE":"Started shop","_PID":"1"`: {Message: "Started shop", FromManager: true},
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
