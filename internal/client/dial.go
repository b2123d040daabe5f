package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"

	"flightd/internal/fault"
	"flightd/internal/wire"
)

const defaultPort = "8815"

// Dial returns a client of the server at host:port. It connects on first use, and has no TLS
// unless an option gives it.
func Dial(address string, options ...grpc.DialOption) (*Client, error) {
	c, err := flight.NewClientWithMiddleware(address, nil, nil, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32), grpc.ForceCodecV2(wire.Codec())),
		experimental.WithBufferPool(wire.Buffers),
		grpc.WithDisableServiceConfig(), // It would cost a DNS query.
		grpc.WithWriteBufferSize(256 << 10),
		grpc.WithReadBufferSize(256 << 10),
		grpc.WithStaticStreamWindowSize(16 << 20),
		grpc.WithStaticConnWindowSize(16 << 20),
	}, options...)...)
	return &Client{Client: c}, err
}

// Target says where a server is, and how to authenticate to it.
type Target struct {
	// URL is grpc://host:port, grpc+tls://host:port or grpc+unix:///path, or several with commas between them.
	URL   string
	Token string
	// CAFile holds, as PEM, the certificates to trust in place of the system's.
	CAFile string
	// TLS, if set, replaces CAFile.
	TLS *tls.Config
	// Wait is how long a call looks for a server that can take it, if there are several.
	Wait time.Duration
}

// Dial returns a client of the target.
func (t Target) Dial() (*Client, error) {
	urls := strings.Fields(strings.ReplaceAll(t.URL, ",", " "))
	// A frozen server leaves its connections open, and only pings show that. A lone one may be behind a proxy,
	// and by default those allow a ping every five minutes.
	if len(urls) < 2 {
		return t.dial(strings.Join(urls, ""), grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 6 * time.Minute, Timeout: time.Minute}))
	}
	if n := strings.Count(strings.ToLower(t.URL), "grpc+tls://"); n > 0 && n+strings.Count(t.URL, SocketScheme) < len(urls) {
		return nil, fault.Invalid("some of the servers have TLS and some have none: write grpc+tls:// for all")
	}
	c := &Client{group: &group{wait: t.Wait}}
	for _, address := range urls {
		var server *Client
		server, err := t.dial(address,
			grpc.WithPerRPCCredentials(requirePrimary(func() bool { return c.group.primary.Load() == server })),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}), // gRPC pings no sooner.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: retryPause, Multiplier: 2, MaxDelay: time.Second},
				MinConnectTimeout: 5 * time.Second,
			}))
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.group.members = append(c.group.members, member{address, server})
	}
	return c, nil
}

func (t Target) dial(address string, options ...grpc.DialOption) (*Client, error) {
	if token := strings.TrimSpace(t.Token); strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, fault.Invalid("the token must be printable ASCII")
	} else if token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(token)))
	}
	if IsSocket(address) {
		path, err := SocketPath(address)
		if err != nil {
			return nil, err
		}
		return Dial("unix://"+path, options...)
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || strings.Trim(parsed.RequestURI(), "/") != "" ||
		parsed.Scheme != "grpc" && parsed.Scheme != "grpc+tcp" && parsed.Scheme != "grpc+tls" {
		return nil, fault.Invalid("the server's address must be grpc://HOST:PORT, grpc+tls://HOST:PORT or grpc+unix:///PATH")
	}
	if parsed.Scheme == "grpc+tls" {
		roots, err := readRoots(t.CAFile)
		if err != nil {
			return nil, err
		}
		options = append(options, grpc.WithTransportCredentials(credentials.NewTLS(cmp.Or(t.TLS, &tls.Config{RootCAs: roots}))))
	} else if t.CAFile != "" {
		return nil, fault.Invalid("certificates to trust were given, but %s has no TLS; write grpc+tls://%s", address, parsed.Host)
	}
	return Dial("dns:///"+net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultPort)), options...)
}

// readRoots returns nil, which means the system's, for no file.
func readRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fault.Invalid("%s holds no certificate in PEM", path)
	}
	return roots, nil
}

// bearer is a token that goes with every call.
type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
