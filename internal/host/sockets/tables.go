package sockets

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// unixListening is the flags of a listener in /proc/net/unix.
const unixListening = "00010000"

func unixListeners() (all []Listener, err error) {
	err = eachRow("/proc/net/unix", func(row []string) bool {
		if len(row) > 7 && row[3] == unixListening {
			all = append(all, Listener{Network: Unix, Path: strings.Join(row[7:], " "), Inode: number(row[6])})
		}
		return true
	})
	return all, err
}

// readTables lists a network's sockets in one state from the tables under /proc/net.
// They do not show IPV6_V6ONLY, which is then taken to be unset.
func readTables(network string, state byte) (all []Listener, err error) {
	wanted := fmt.Sprintf("%02X", state)
	take := func(row []string) bool {
		if len(row) < 10 {
			return true
		}
		if row[3] == wanted {
			all = append(all, Listener{Network: network, Address: parseAddress(row[1]), Inode: number(row[9])})
		}
		// TCP's listeners come first, and a busy server's connections take long to list.
		return state != listening || row[3] == wanted
	}
	if err := eachRow("/proc/net/"+network, take); err != nil {
		return nil, err
	}
	err = eachRow("/proc/net/"+network+"6", take)
	if errors.Is(err, fs.ErrNotExist) { // IPv6 is off
		return all, nil
	}
	return all, err
}

func eachRow(path string, more func(fields []string) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Scan() // the heading
	for lines.Scan() {
		if !more(strings.Fields(lines.Text())) {
			break
		}
	}
	return lines.Err()
}

// parseAddress reads "0100007F:1F90". Each 32 bits of the address are in the processor's byte order.
func parseAddress(s string) netip.AddrPort {
	host, port, _ := strings.Cut(s, ":")
	raw, _ := hex.DecodeString(host)
	for word := raw; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(raw)
	n, _ := strconv.ParseUint(port, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(n))
}

func number(s string) uint64 {
	n, _ := strconv.ParseUint(s, 10, 64)
	return n
}
