package client

import (
	"net/url"
	"strings"
	"syscall"

	"flightd/internal/fault"
)

// SocketScheme starts the URL of a Unix socket.
const SocketScheme = "grpc+unix://"

// IsSocket reports whether an address is meant as that of a Unix socket.
func IsSocket(address string) bool { return strings.HasPrefix(address, "grpc+unix:") }

// SocketPath returns the path in the URL of a Unix socket. It refuses a path that needs escapes, since
// clients differ in how often they decode those.
func SocketPath(address string) (string, error) {
	const maxBytes = len(syscall.RawSockaddrUnix{}.Path) - 1
	switch path := strings.TrimPrefix(address, SocketScheme); {
	case !strings.HasPrefix(path, "/") || strings.HasSuffix(path, "/"):
		return "", fault.Invalid("a socket's address needs the absolute path of a file, as in grpc+unix:///run/flightd/socket")
	case (&url.URL{Path: path}).EscapedPath() != path:
		return "", fault.Invalid("a socket's path must need no escapes in a URL: use ASCII letters, digits and / . _ -")
	case len(path) > maxBytes:
		return "", fault.Invalid("a socket's path may have %d bytes on this system, and this one has %d; choose a shorter one", maxBytes, len(path))
	default:
		return path, nil
	}
}
