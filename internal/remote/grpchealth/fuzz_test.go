package grpchealth

import (
	"encoding/binary"
	"testing"
)

func framed(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

// In protobuf the last value of a field wins, whatever sound fields come before it.
func FuzzReply(f *testing.F) {
	f.Add([]byte{1 << 3, Serving})
	f.Add([]byte{2<<3 | 2, 2, 'h', 'i', 3<<3 | 5, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, message []byte) {
		if status, err := decode(framed(message)); err != nil {
			if status != 0 {
				t.Errorf("a garbled reply has the status %d", status)
			}
			return
		}
		if status, err := decode(framed(append(message, 1<<3, NotServing))); status != NotServing || err != nil {
			t.Errorf("got %d, %v", status, err)
		}
	})
}
