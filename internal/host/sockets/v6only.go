package sockets

import (
	"encoding/binary"
	"syscall"

	"golang.org/x/sys/unix"
)

// Sizes and offsets from linux/inet_diag.h.
const (
	diagRequestSize = 56
	diagMessageSize = 72
	diagInodeOffset = 68
	diagV6Only      = 11
)

// refusesIPv4 reports whether a listener on :: has IPV6_V6ONLY set, as nginx's
// have. /proc does not show that. Where sock_diag does not either, it is taken to be unset.
func refusesIPv4(l Listener) bool {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, diagRequest(l)); err != nil {
		return false
	}
	buf := make([]byte, 8<<10)
	for {
		// The kernel writes each part of its answer before it returns from the call for the last.
		n, _, err := unix.Recvfrom(fd, buf, unix.MSG_DONTWAIT)
		if err != nil {
			return false
		}
		messages, _ := syscall.ParseNetlinkMessage(buf[:n])
		for _, m := range messages {
			if len(m.Data) >= diagMessageSize && uint64(binary.NativeEndian.Uint32(m.Data[diagInodeOffset:])) == l.Inode {
				return hasV6Only(m.Data[diagMessageSize:])
			}
		}
	}
}

func diagRequest(l Listener) []byte {
	request := make([]byte, unix.SizeofNlMsghdr+diagRequestSize)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	protocol, state := byte(unix.IPPROTO_TCP), unix.BPF_TCP_LISTEN
	if l.Network == UDP {
		protocol, state = unix.IPPROTO_UDP, unix.BPF_TCP_CLOSE
	}
	body := request[unix.SizeofNlMsghdr:]
	body[0], body[1] = unix.AF_INET6, protocol
	binary.NativeEndian.PutUint32(body[4:], 1<<state)
	binary.BigEndian.PutUint16(body[8:], l.Address.Port())
	return request
}

func hasV6Only(attributes []byte) bool {
	for len(attributes) > unix.SizeofRtAttr {
		if binary.NativeEndian.Uint16(attributes[2:]) == diagV6Only {
			return attributes[unix.SizeofRtAttr] != 0
		}
		size := (int(binary.NativeEndian.Uint16(attributes)) + 3) &^ 3
		attributes = attributes[min(max(size, unix.SizeofRtAttr), len(attributes)):]
	}
	return false
}
