package transport

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
	"time"
)

// followerHost is the name that a follower asks for in TLS, whatever its primary's address. No real host has it.
const followerHost = "primary.flightd.invalid"

// FollowerKey lets a follower call its primary with no token or certificate of its own. It is a secret that the
// primary writes to the log, so only those who can read the store have it. Both sides derive a token and a
// certificate from it.
type FollowerKey string

// Token returns the bearer token, which stands for auth.Follower.
func (k FollowerKey) Token() string { return fmt.Sprintf("%x", sha256.Sum256([]byte("token "+k))) }

func (k FollowerKey) matches(token string) bool {
	return k != "" && len(token) == 2*sha256.Size && subtle.ConstantTimeCompare([]byte(token), []byte(k.Token())) == 1
}

// certificate is the same for the same key, as Ed25519 signs without randomness.
func (k FollowerKey) certificate() *tls.Certificate {
	seed := sha256.Sum256([]byte("certificate " + k))
	key := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{followerHost},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	// Neither call fails on this template.
	encoded, _ := x509.CreateCertificate(nil, template, template, key.Public(), key)
	leaf, _ := x509.ParseCertificate(encoded)
	return &tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key, Leaf: leaf}
}

// ClientTLS returns a follower's settings, which trust only the primary that has the key.
func (k FollowerKey) ClientTLS() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(k.certificate().Leaf)
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: roots, ServerName: followerHost}
}

// serverTLS returns settings that show the key's certificate to followers, and are the given ones for all others.
func (k FollowerKey) serverTLS(others *tls.Config) *tls.Config {
	if k == "" {
		return others
	}
	both, own := others.Clone(), k.certificate()
	both.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName == followerHost {
			return own, nil
		}
		return others.GetCertificate(hello)
	}
	return both
}
