package transport

import (
	"sync/atomic"
	"time"

	"flightd/internal/fault"
)

const (
	// maxRequestBytes bounds every message but the body of an uploaded batch.
	maxRequestBytes = 16 << 20
	// maxUnauthenticatedBytes bounds what gRPC reads before any token is checked: headers, and health checks.
	maxUnauthenticatedBytes = 64 << 10
	// A request takes up to parseFactor times its size while it is parsed.
	parseFactor = 32
	// No memory is reserved for a message of up to smallMessageBytes.
	smallMessageBytes = 4 << 10
	// handshakeTimeout bounds how long a new connection may send nothing. A stopping server waits for it too.
	handshakeTimeout = 5 * time.Second
	// pingInterval is how long a connection may be silent, and then how long its host has to answer.
	pingInterval = time.Minute
)

// quota bounds how many things of one kind are open.
type quota struct {
	open  atomic.Int64
	limit int64
}

// acquire must be followed by release, even if it fails.
func (q *quota) acquire(what string) error {
	if q.open.Add(1) > q.limit {
		return fault.Exhausted("the server is busy: it has %d open %s, which is its limit; try again when some have ended", q.limit, what)
	}
	return nil
}

func (q *quota) release() { q.open.Add(-1) }
