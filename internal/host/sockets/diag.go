package sockets

import (
	"encoding/binary"
	"net/netip"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Sizes and offsets from linux/inet_diag.h.
const (
	diagRequestSize   = 56
	diagMessageSize   = 72
	diagPortOffset    = 4
	diagAddressOffset = 8
	diagInodeOffset   = 68
	diagV6Only        = 11
)

// diagBuffers spares each run the garbage. The kernel sends no more than the size that it is read with.
var diagBuffers = sync.Pool{New: func() any { return new([8 << 10]byte) }}

// askKernel lists a network's sockets in one state through sock_diag. Unlike
// /proc/net/tcp, it finds the listeners without a walk through the table of connections.
func askKernel(network string, state byte) (all []Listener, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		if _, err := unix.Write(fd, diagRequest(family, network, state)); err != nil {
			return nil, err
		}
		err := readDump(fd, func(message []byte) { all = append(all, parseDiag(network, message)) })
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func diagRequest(family byte, network string, state byte) []byte {
	request := make([]byte, unix.SizeofNlMsghdr+diagRequestSize)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	body := request[unix.SizeofNlMsghdr:]
	body[0], body[1] = family, unix.IPPROTO_TCP
	if network == UDP {
		body[1] = unix.IPPROTO_UDP
	}
	binary.NativeEndian.PutUint32(body[4:], 1<<state)
	return request
}

// readDump calls found with each socket's message, up to the end of the answer.
func readDump(fd int, found func(message []byte)) error {
	buf := diagBuffers.Get().(*[8 << 10]byte)
	defer diagBuffers.Put(buf)
	for {
		// The kernel writes each part of its answer before it returns from the call for the last.
		n, _, err := unix.Recvfrom(fd, buf[:], unix.MSG_DONTWAIT)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buf[:n])
		if err != nil {
			return err
		}
		for _, m := range messages {
			switch {
			case m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR:
				return dumpError(m.Data)
			case len(m.Data) < diagMessageSize:
				return syscall.EBADMSG
			}
			found(m.Data)
		}
	}
}

// dumpError reads the status at the end of an answer: ENOENT from a kernel that lacks the protocol's module.
func dumpError(status []byte) error {
	if len(status) < 4 || binary.NativeEndian.Uint32(status) == 0 {
		return nil
	}
	return syscall.Errno(-int32(binary.NativeEndian.Uint32(status)))
}

func parseDiag(network string, message []byte) Listener {
	addr := netip.AddrFrom4([4]byte(message[diagAddressOffset:]))
	if message[0] == unix.AF_INET6 {
		addr = netip.AddrFrom16([16]byte(message[diagAddressOffset:])).Unmap()
	}
	return Listener{
		Network: network,
		Address: netip.AddrPortFrom(addr, binary.BigEndian.Uint16(message[diagPortOffset:])),
		Inode:   uint64(binary.NativeEndian.Uint32(message[diagInodeOffset:])),
		v6Only:  hasV6Only(message[diagMessageSize:]),
	}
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
