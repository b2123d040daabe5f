package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"flightd/internal/auth"
)

// securityFlags says what guards the server's listeners.
type securityFlags struct {
	TLSCert  string `group:"Security:" name:"tls-cert" placeholder:"FILE" help:"PEM certificate chain. A renewed one is used from the next connection."`
	TLSKey   string `group:"Security:" name:"tls-key" placeholder:"FILE" help:"PEM private key of the certificate."`
	Insecure bool   `group:"Security:" help:"Allow an address that is not loopback without TLS or without tokens."`
}

// guards is what stands between a listener and the tables.
type guards struct {
	// tls is nil for plain text.
	tls      *tls.Config
	tokens   *auth.Keyring
	insecure bool
}

func (f securityFlags) guards(dataDir string) (guards, error) {
	g := guards{tokens: auth.NewKeyring(dataDir), insecure: f.Insecure}
	if f.TLSCert == "" && f.TLSKey == "" {
		return g, nil
	}
	if f.TLSCert == "" || f.TLSKey == "" {
		return g, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	c := &certificate{certFile: f.TLSCert, keyFile: f.TLSKey}
	g.tls = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.current}
	if err := c.reload(); err != nil {
		return g, fmt.Errorf("--tls-cert %s with --tls-key %s: %w", f.TLSCert, f.TLSKey, err)
	}
	return g, nil
}

// listen binds the address for calls, and the one for monitoring if there is one.
func (c *serveCommand) listen(g guards) (calls, monitoring net.Listener, err error) {
	if c.Pprof && c.MetricsListen == "" {
		return nil, nil, errors.New("--pprof needs --metrics-listen, the address that profiles are served at")
	}
	if c.bind == nil {
		c.bind = net.Listen
	}
	open := func(flag, text string) (net.Listener, error) {
		address, err := g.allow(flag, text)
		if err != nil {
			return nil, err
		}
		return c.bind("tcp", address)
	}
	if calls, err = open("--listen", c.Listen); err != nil || c.MetricsListen == "" {
		return calls, nil, err
	}
	if monitoring, err = open("--metrics-listen", c.MetricsListen); err != nil {
		return nil, nil, errors.Join(err, calls.Close())
	}
	return calls, monitoring, nil
}

// allow returns the address that a flag means, if it may be listened on. It holds no host name,
// which might resolve to something else a second time.
func (g guards) allow(flag, text string) (string, error) {
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return "", fmt.Errorf("%s must be HOST:PORT: %w", flag, err)
	}
	var lacks []string
	if g.tls == nil {
		lacks = append(lacks, "TLS (give --tls-cert and --tls-key)")
	}
	if !g.tokens.Required() {
		lacks = append(lacks, "tokens (run `flightd token create` with the same --data)")
	}
	if len(lacks) > 0 && !address.IP.IsLoopback() {
		exposure := fmt.Sprintf("%s %s can be reached from other machines, and lacks %s", flag, text, strings.Join(lacks, " and "))
		if !g.insecure {
			return "", errors.New(exposure + "; to serve it all the same, give --insecure")
		}
		slog.Warn(exposure)
	}
	return address.String(), nil
}

// scheme returns the secure one of two URL schemes if there is TLS.
func (f securityFlags) scheme(plain, secure string) string {
	if f.TLSCert == "" {
		return plain
	}
	return secure
}
