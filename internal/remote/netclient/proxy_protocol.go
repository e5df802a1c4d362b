package netclient

import (
	"encoding/binary"
	"fmt"
	"net"
	"slices"

	"github.com/readyd/readyd/config"
)

// ProxyProtocol is the version of HAProxy's PROXY header that starts a
// connection, or 0 for none.
type ProxyProtocol int

// ReadProxyProtocol reads the key proxy_protocol.
func ReadProxyProtocol(t *config.Table) ProxyProtocol {
	switch t.Choice("proxy_protocol", "false", "v1", "v2", "true", "false", "1", "2") {
	case "true", "v1", "1":
		return 1
	case "v2", "2":
		return 2
	}
	return 0
}

// header names the connection's own two ends. A Unix socket has none to name.
func (version ProxyProtocol) header(local, remote net.Addr) []byte {
	const signature = "\r\n\r\n\x00\r\nQUIT\n"
	from, isTCP := local.(*net.TCPAddr)
	to, _ := remote.(*net.TCPAddr)
	switch {
	case !isTCP && version == 1:
		return []byte("PROXY UNKNOWN\r\n")
	case !isTCP:
		return []byte(signature + "\x20\x00\x00\x00")
	}
	name, code, ips := "TCP6", byte(0x21), slices.Concat(from.IP, to.IP)
	if from.IP.To4() != nil {
		name, code, ips = "TCP4", 0x11, slices.Concat(from.IP.To4(), to.IP.To4())
	}
	if version == 1 {
		return fmt.Appendf(nil, "PROXY %s %s %s %d %d\r\n", name, from.IP, to.IP, from.Port, to.Port)
	}
	header := append([]byte(signature), 0x21, code, 0, byte(len(ips)+4))
	header = binary.BigEndian.AppendUint16(append(header, ips...), uint16(from.Port))
	return binary.BigEndian.AppendUint16(header, uint16(to.Port))
}
