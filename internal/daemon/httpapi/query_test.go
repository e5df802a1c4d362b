package httpapi

import (
	"net/url"
	"testing"
)

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{"deployment=1.0+b1&nonce=n", "after=7&wait=1m%2030s", "deployment", "after=1&wait=NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		q, err := api{}.parseQuery(raw, "deployment", "nonce", "after", "wait")
		if err != nil {
			return
		}
		// A deployment that is asked for and then dropped would let any other answer 200.
		asked, _ := url.ParseQuery(raw)
		if asked.Has("deployment") != (q.deployment != "") || asked.Has("nonce") != (q.reader.Nonce != "") ||
			q.wait < 0 || q.wait > longestWait || q.reader.Local {
			t.Errorf("%q gave %+v", raw, q)
		}
	})
}
