package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"math"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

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
		grpc.WithDisableServiceConfig(), // It would cost a DNS query.
		grpc.WithWriteBufferSize(256 << 10),
		grpc.WithReadBufferSize(256 << 10),
		grpc.WithStaticStreamWindowSize(16 << 20),
		grpc.WithStaticConnWindowSize(16 << 20),
	}, options...)...)
	return &Client{c}, err
}

// Target says where a server is, and how to authenticate to it.
type Target struct {
	// URL is grpc://host:port or grpc+tls://host:port.
	URL   string
	Token string
	// CAFile holds, as PEM, the certificates to trust in place of the system's.
	CAFile string
}

// Dial returns a client of the target.
func (t Target) Dial() (*Client, error) {
	parsed, err := url.Parse(t.URL)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || strings.Trim(parsed.RequestURI(), "/") != "" ||
		parsed.Scheme != "grpc" && parsed.Scheme != "grpc+tcp" && parsed.Scheme != "grpc+tls" {
		return nil, fault.Invalid("the server's address must be grpc://HOST:PORT or grpc+tls://HOST:PORT")
	}
	var options []grpc.DialOption
	if parsed.Scheme == "grpc+tls" {
		roots, err := readRoots(t.CAFile)
		if err != nil {
			return nil, err
		}
		options = append(options, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots})))
	} else if t.CAFile != "" {
		return nil, fault.Invalid("certificates to trust were given, but %s has no TLS; write grpc+tls://%s", t.URL, parsed.Host)
	}
	if token := strings.TrimSpace(t.Token); strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, fault.Invalid("the token must be printable ASCII")
	} else if token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(token)))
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
