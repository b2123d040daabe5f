package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"flightd/internal/client"
	"flightd/internal/db"
	"flightd/internal/role"
)

// minTimeout keeps the requests of heartbeats and followers within reason.
const minTimeout = 300 * time.Millisecond

// roleFlags says how the server shares its store with others.
type roleFlags struct {
	Standby   bool          `group:"Replication:" xor:"role" help:"Follow the primary of --store and serve reads. Take over when it stops or falls silent."`
	Replica   bool          `group:"Replication:" xor:"role" help:"Follow the primary of --store and serve reads. Never take over."`
	Advertise string        `group:"Replication:" placeholder:"URL" help:"Where clients and other servers reach this one (default: --listen, with the host's name for 0.0.0.0)."`
	Failover  time.Duration `group:"Replication:" default:"6s" help:"How long a primary may be silent before a standby takes over."`
	MaxLag    time.Duration `group:"Replication:" default:"10s" help:"How long a standby or replica still answers when it cannot read the store."`
}

// configureRole checks the flags, and sets what they say of a server that listens at an address.
func (c *serveCommand) configureRole(o *db.Options, listening net.Addr) (err error) {
	switch {
	case (c.Standby || c.Replica) && c.Store == "":
		return errors.New("--standby and --replica need --store, with the store of the primary")
	case c.Store != "" && min(c.Failover, c.MaxLag) < minTimeout:
		return fmt.Errorf("--failover and --max-lag must be at least %v", minTimeout)
	case c.Standby:
		o.Role = role.Standby
	case c.Replica:
		o.Role = role.Replica
	}
	o.Log.Heartbeat, o.MaxLag = c.Failover/3, c.MaxLag
	o.Address, err = c.advertised(listening)
	return err
}

// advertised keeps a host name of --listen, since a certificate may name only that.
func (c *serveCommand) advertised(listening net.Addr) (url string, err error) {
	if c.Advertise == "" {
		tcp, ok := listening.(*net.TCPAddr)
		if !ok {
			return c.url(listening), nil
		}
		host, _, _ := net.SplitHostPort(c.hostPort()) // The server listens there.
		if tcp.IP.IsUnspecified() {
			if host, err = os.Hostname(); err != nil {
				return "", fmt.Errorf("find this host's name (or give --advertise): %w", err)
			}
		}
		return c.scheme("grpc://", "grpc+tls://") + net.JoinHostPort(host, fmt.Sprint(tcp.Port)), nil
	}
	if url = c.Advertise; !strings.Contains(url, "://") {
		url = c.scheme("grpc://", "grpc+tls://") + url
	}
	check, err := client.Target{URL: url}.Dial() // It connects to nothing.
	if err != nil || strings.ContainsAny(url, ", ") {
		return "", fmt.Errorf("--advertise must be one address, such as grpc+tls://db1.example.com:8815, and not %q", c.Advertise)
	}
	return url, check.Close()
}
