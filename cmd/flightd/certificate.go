package main

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"sync"
)

// certificate follows a pair of files, and keeps the last pair that was good.
type certificate struct {
	certFile, keyFile string

	mu sync.Mutex
	// seen is what the files last held, good or not.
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
