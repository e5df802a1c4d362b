package sqlclient

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"testing"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// The driver gets the server's bytes unchanged, and no message that claims to be too long.
func FuzzPostgresWire(f *testing.F) {
	f.Add([]byte("R\x00\x00\x00\x08\x00\x00\x00\x00Z\x00\x00\x00\x05I"))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		passed, _ := io.ReadAll(&postgresWire{reader: bufio.NewReader(bytes.NewReader(sent))})
		if !bytes.HasPrefix(sent, passed) {
			t.Fatalf("passed on %q", passed)
		}
		for len(passed) >= 5 {
			length := binary.BigEndian.Uint32(passed[1:])
			if length < 4 || length > netclient.MaxReply {
				t.Fatalf("passed on a length of %d", length)
			}
			passed = passed[min(1+int(length), len(passed)):]
		}
	})
}
