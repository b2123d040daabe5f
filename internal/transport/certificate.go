package transport

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"sync"
)

// LoadTLS returns a server's TLS settings. The files are read again for each connection, so a renewed
// certificate needs no restart.
func LoadTLS(certFile, keyFile string) (*tls.Config, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.current}, c.reload()
}

// certificate keeps the last certificate and key that matched.
type certificate struct {
	certFile, keyFile string

	mu sync.Mutex
	// seen is what the files last held, matching or not.
	seen *[2]string
	good *tls.Certificate
}

func (c *certificate) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reload(); err != nil {
		slog.Warn("the certificate's files changed and are not a pair, so the old one stays", "file", c.certFile, "error", err)
	}
	return c.good, nil
}

func (c *certificate) reload() error {
	chain, chainErr := os.ReadFile(c.certFile)
	key, keyErr := os.ReadFile(c.keyFile)
	now := [2]string{string(chain), string(key)}
	if c.seen != nil && *c.seen == now {
		return nil
	}
	c.seen = &now
	if err := errors.Join(chainErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err == nil {
		c.good = &pair
	}
	return err
}
