package readiness

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

const defaultPort = "7323"

// ParseNode reads a node's address: HOST, HOST:PORT, an IPv6 address with or
// without brackets, or an http or https URL. The result always has a port, by
// default 7323 or the URL scheme's own. It has a scheme only if the address did.
//
// NAME= before the address says which node is expected there: see [SplitNode].
func ParseNode(address string) (*url.URL, error) {
	if address == "" {
		return nil, errors.New("the node's address is empty; is a shell variable unset?")
	}
	if strings.Contains(address, "@") {
		return nil, errors.New("a node's address takes no user or password; give the token on its own")
	}
	_, bare := SplitNode(address)
	u, err := parseNode(bare)
	if err != nil {
		return nil, fmt.Errorf("%.80q is not a node's address: %w", address, err)
	}
	return u, nil
}

// SplitNode takes NAME=ADDRESS apart. Without a name it returns "", and the node
// that must answer is the address's host.
func SplitNode(node string) (name, address string) {
	name, address, found := strings.Cut(node, "=")
	if !found || name == "" || !hostCharacters(name) {
		return "", node
	}
	return name, address
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

func parseNode(address string) (*url.URL, error) {
	errForm := errors.New("use HOST, HOST:PORT, [IPV6]:PORT or a URL")
	u, host, port := &url.URL{}, address, defaultPort
	if strings.Contains(address, "://") {
		given, err := url.Parse(address)
		switch {
		case err != nil:
			return nil, errForm
		case given.Scheme != "http" && given.Scheme != "https":
			return nil, errors.New("a URL must start with http:// or https://")
		case given.RawQuery != "" || given.Fragment != "" || strings.Contains(given.Path, "/v1/roles"):
			return nil, errors.New("give the agent's base URL, without a route or query")
		}
		u.Scheme, u.Path = given.Scheme, strings.TrimRight(given.Path, "/")
		host, port = given.Hostname(), given.Port()
		if port == "" {
			port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
		}
	} else if h, p, err := net.SplitHostPort(address); err == nil {
		host, port = h, p
	} else if strings.HasPrefix(address, "[") && strings.HasSuffix(address, "]") {
		host = address[1 : len(address)-1]
		if !strings.Contains(host, ":") {
			return nil, errForm
		}
	}
	if ip, err := netip.ParseAddr(host); err == nil && (ip.Zone() == "" || hostCharacters(ip.Zone())) {
		host = ip.Unmap().String()
	} else if host = strings.ToLower(host); !hostName(host) {
		return nil, errForm
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return nil, errors.New("the port must be a number from 1 to 65535")
	}
	u.Host = net.JoinHostPort(host, strconv.FormatUint(number, 10))
	return u, nil
}

// hostName refuses a name of digits and dots, which is a mistyped IP address.
func hostName(host string) bool {
	return hostCharacters(host) && len(host) <= 254 && strings.Trim(host, "0123456789.") != "" &&
		host[0] != '-' && host[0] != '.' && !strings.Contains(host, "..")
}

func hostCharacters(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	})
}

// controlSocket returns the path in an address of the form unix:PATH.
func controlSocket(node string) (path string, ok bool) {
	path, ok = strings.CutPrefix(node, "unix:")
	// "unix:7323" is a host called unix.
	return path, ok && strings.Trim(path, "0123456789") != ""
}
