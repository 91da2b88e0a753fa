package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"

	"extauthz/internal/admin"
)

// Off is the address of a port that stays closed.
const Off = "off"

// IsLocal reports whether only this machine can reach an address.
func IsLocal(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return strings.HasPrefix(address, "unix:") || admin.IsLoopback(host)
}

// listen opens HOST:PORT or unix:PATH. Its errors name flag as the setting to correct.
func listen(flag, address string) (net.Listener, error) {
	network := "tcp"
	if path, isUnix := strings.CutPrefix(address, "unix:"); isUnix {
		network = "unix"
		address = strings.TrimPrefix(path, "//")
		removeStaleSocket(address)
	} else if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%s cannot be %q; write HOST:PORT, :PORT for every interface, or unix:PATH", flag, address)
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; choose another address", flag, err)
	}
	return listener, nil
}

// removeStaleSocket removes the socket that a killed server left behind.
func removeStaleSocket(path string) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		// A running server still uses the socket.
		_ = conn.Close()
		return
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // If this fails, net.Listen reports that the address is in use.
	}
}
