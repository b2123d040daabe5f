package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"time"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/transport"
)

// securityFlags protects the server's listeners.
type securityFlags struct {
	TLSCert  string `group:"Security:" name:"tls-cert" placeholder:"FILE" help:"PEM certificate chain. A renewed one is used from the next connection."`
	TLSKey   string `group:"Security:" name:"tls-key" placeholder:"FILE" help:"PEM private key of the certificate."`
	Insecure bool   `group:"Security:" help:"Allow an address that is not loopback without TLS or without tokens."`
}

// options returns the tokens and the TLS settings, which all listeners share.
func (f securityFlags) options(dataDir string) (o transport.Options, err error) {
	o.Tokens = auth.NewKeyring(dataDir)
	if (f.TLSCert == "") != (f.TLSKey == "") {
		return o, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	if f.TLSCert != "" {
		if o.TLS, err = transport.LoadTLS(f.TLSCert, f.TLSKey); err != nil {
			return o, fmt.Errorf("--tls-cert %s with --tls-key %s: %w", f.TLSCert, f.TLSKey, err)
		}
	}
	return o, nil
}

// checkAddress fails unless the address that a flag resolved to is safe to serve, or nil.
func (f securityFlags) checkAddress(o transport.Options, flag, text string, address *net.TCPAddr) error {
	var lacks []string
	if o.TLS == nil {
		lacks = append(lacks, "TLS (give --tls-cert and --tls-key)")
	}
	if !o.Tokens.Required() {
		lacks = append(lacks, "tokens (run `flightd token create` with the same --data)")
	}
	if len(lacks) > 0 && address != nil && !address.IP.IsLoopback() {
		exposure := fmt.Sprintf("%s %s can be reached from other machines, and lacks %s", flag, text, strings.Join(lacks, " and "))
		if !f.Insecure {
			return errors.New(exposure + "; to serve it all the same, give --insecure")
		}
		slog.Warn(exposure)
	}
	return nil
}

// scheme returns the secure one of two URL schemes if there is TLS.
func (f securityFlags) scheme(plain, secure string) string {
	if f.TLSCert == "" {
		return plain
	}
	return secure
}

// monitorFlags says what the server shows of its work.
type monitorFlags struct {
	MetricsListen string        `group:"Monitoring:" placeholder:"ADDRESS" help:"Serve Prometheus metrics at /metrics here, such as 127.0.0.1:8816, with the same TLS and tokens."`
	Pprof         bool          `group:"Monitoring:" help:"Also serve Go's profiles there, at /debug/pprof/."`
	SlowScan      time.Duration `group:"Monitoring:" default:"1s" help:"Log scans that take this long; 0 logs none."`
	LogFormat     string        `group:"Monitoring:" default:"text" enum:"text,json" help:"Form of the log on standard error: text or json."`
	LogLevel      string        `group:"Monitoring:" default:"info" enum:"debug,info,warn,error" help:"Least level to log: debug (every call), info, warn or error."`
}

// logger returns a log in which every error is redacted, whoever wrote the line.
func (f monitorFlags) logger(out io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.LogLevel)) // The flag takes only names of levels.
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if err, isError := a.Value.Any().(error); isError {
			return slog.String(a.Key, fault.Redact(err))
		}
		return a
	}}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
