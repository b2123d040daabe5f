package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/auth"
	"flightd/internal/fault"
)

// certify writes a new self-signed certificate and its key, and returns the certificate.
func certify(t *testing.T, certFile, keyFile string) []byte {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return cert
}

func withTLS(t *testing.T) securityFlags {
	f := securityFlags{TLSCert: filepath.Join(t.TempDir(), "cert"), TLSKey: filepath.Join(t.TempDir(), "key")}
	certify(t, f.TLSCert, f.TLSKey)
	return f
}

// TestOnlyLoopbackIsServedUnguarded opens no socket, whatever the server decides.
func TestOnlyLoopbackIsServedUnguarded(t *testing.T) {
	isLoopback := map[string]bool{
		"127.0.0.1:1": true, "127.9.9.9:1": true, "[::1]:1": true, "[::ffff:127.0.0.1]:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "[2001:db8::1]:1": false,
	}
	for settings := range 8 {
		tls, tokens, insecure := settings&1 != 0, settings&2 != 0, settings&4 != 0
		c := serveCommand{dataFlags: dataFlags{Data: t.TempDir()}}
		if tls {
			c.securityFlags = withTLS(t)
		}
		if c.Insecure = insecure; tokens {
			_, err := auth.NewKeyring(c.Data).Create(t.Context(), "a", auth.Grants{Monitor: true})
			require.NoError(t, err)
		}
		g, err := c.options(c.Data)
		require.NoError(t, err)
		for address, loopback := range isLoopback {
			for flag, addresses := range map[string][2]string{"--listen": {address, ""}, "--metrics-listen": {"127.0.0.1:2", address}} {
				c.Listen, c.MetricsListen = []string{addresses[0], "grpc+unix:///unused"}, addresses[1]
				resolved, err := c.addresses()
				require.NoError(t, err)
				err = c.checkExposure(g, resolved)
				if loopback || insecure || tls && tokens {
					require.NoError(t, err)
					continue
				}
				require.ErrorContains(t, err, flag+" "+address)
				require.Equal(t, !tls, strings.Contains(err.Error(), "--tls-cert"), err)
				require.Equal(t, !tokens, strings.Contains(err.Error(), "flightd token create"), err)
			}
		}
	}
}

func TestARenewedCertificateIsUsedOnceItHasItsKey(t *testing.T) {
	f := withTLS(t)
	g, err := f.options(t.TempDir())
	require.NoError(t, err)
	served := func() []byte {
		c, err := g.TLS.GetCertificate(nil)
		require.NoError(t, err)
		return c.Certificate[0]
	}
	old, newKey := served(), f.TLSKey+".new"
	renewed := certify(t, f.TLSCert, newKey)
	require.Equal(t, old, served())
	_, err = f.options(t.TempDir())
	require.ErrorContains(t, err, "does not match")
	require.NoError(t, os.Rename(newKey, f.TLSKey))
	require.Equal(t, renewed, served())
}

func TestErrorsAndPanicsAreLoggedWithoutValues(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(monitorFlags{}.logger(&log))
	var panicked error
	func() {
		defer fault.Recover(&panicked)
		panic("value hush")
	}()
	require.ErrorContains(t, panicked, "hush", "the caller may know")
	_, missing := os.Open(filepath.Join(t.TempDir(), "gone.parquet"))
	for _, err := range []error{
		panicked,
		errors.New("hush"),
		fault.Invalid("row %d holds %q: %w", 7, "hush", errors.New("hush")),
		fmt.Errorf("hush: %w", errors.Join(missing, fault.Corrupt("file %s is damaged", "bad.parquet"))),
	} {
		slog.Error("failed", "error", err)
	}
	require.NotContains(t, log.String(), "hush")
	require.NotContains(t, log.String(), "0x", "a stack's arguments")
	for _, kept := range []string{t.Name(), "row %d holds", "gone.parquet", "bad.parquet"} {
		require.Contains(t, log.String(), kept)
	}
}
