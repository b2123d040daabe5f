package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"flightd/internal/client"
	"flightd/internal/transport"
)

// addresses says where a server listens. It holds no host name, which might resolve to something else a second time.
type addresses struct {
	// calls and scrapes may be nil.
	calls, scrapes *net.TCPAddr
	sockets        []string
}

// hostPort returns the TCP address of --listen, if any. As with other flags, the last one counts.
func (c *serveCommand) hostPort() (last string) {
	for _, address := range c.Listen {
		if !client.IsSocket(address) {
			last = address
		}
	}
	return last
}

func (c *serveCommand) addresses() (a addresses, err error) {
	if c.Pprof && c.MetricsListen == "" {
		return a, errors.New("--pprof needs --metrics-listen, the address that profiles are served at")
	}
	for _, address := range c.Listen {
		if client.IsSocket(address) {
			path, err := client.SocketPath(address)
			if err != nil {
				return a, fmt.Errorf("--listen %s: %w", address, err)
			}
			a.sockets = append(a.sockets, path)
		}
	}
	if c.hostPort() != "" {
		if a.calls, err = net.ResolveTCPAddr("tcp", c.hostPort()); err != nil {
			return a, fmt.Errorf("--listen must be HOST:PORT or grpc+unix:///PATH: %w", err)
		}
	} else if a.sockets == nil {
		return a, errors.New("--listen is empty")
	}
	if c.MetricsListen != "" {
		if a.scrapes, err = net.ResolveTCPAddr("tcp", c.MetricsListen); err != nil {
			return a, fmt.Errorf("--metrics-listen must be HOST:PORT: %w", err)
		}
	}
	return a, nil
}

// checkExposure fails unless both TCP addresses are safe to serve.
func (c *serveCommand) checkExposure(o transport.Options, a addresses) error {
	return cmp.Or(c.checkAddress(o, "--listen", c.hostPort(), a.calls), c.checkAddress(o, "--metrics-listen", c.MetricsListen, a.scrapes))
}

// listen returns the listeners for calls, with that for TCP first. The caller closes them, also after an error.
func (a addresses) listen() (listeners []net.Listener, err error) {
	if a.calls != nil {
		listener, err := net.Listen("tcp", a.calls.String())
		if err != nil {
			return nil, err
		}
		listeners = append(listeners, listener)
	}
	for _, path := range a.sockets {
		listener, err := transport.ListenOnSocket(path)
		if err != nil {
			return listeners, fmt.Errorf("--listen %s%s: %w", client.SocketScheme, path, err)
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

// url returns how clients name a listener's address.
func (c *serveCommand) url(address net.Addr) string {
	if address.Network() == "unix" {
		return client.SocketScheme + address.String()
	}
	return c.scheme("grpc://", "grpc+tls://") + address.String()
}
