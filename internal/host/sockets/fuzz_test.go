package sockets

import "testing"

func FuzzKernelAnswers(f *testing.F) {
	f.Add(append(make([]byte, diagMessageSize), 5, 0, diagV6Only, 0, 1, 0, 0, 0))
	f.Add([]byte("0100007F:1F90"))
	f.Fuzz(func(t *testing.T, answer []byte) {
		parseAddress(string(answer))
		if len(answer) >= diagMessageSize && !parseDiag(TCP, answer).Address.IsValid() {
			t.Errorf("%x gave no address", answer)
		}
	})
}

func FuzzEndpointReadsBack(f *testing.F) {
	for _, seed := range []string{"80", "udp:[::1]:53", "unix:/var/run/a.sock", "@a", "localhost:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		e, err := Parse(written)
		if err != nil || e.Network == Unix { // a path is cleaned, and need not end as it began
			return
		}
		if again, err := Parse(e.String()); err != nil || again != e {
			t.Errorf("%q became %s, and then %s, %v", written, e, again, err)
		}
	})
}
