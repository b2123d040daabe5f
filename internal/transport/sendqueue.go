package transport

import (
	"sync/atomic"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"

	"flightd/internal/wire"
)

// sendQueue counts the messages of a call that gRPC has accepted and not yet sent.
type sendQueue struct {
	length atomic.Int32
	// sent is signalled each time length falls.
	sent chan struct{}
}

func (q *sendQueue) remove() {
	q.length.Add(-1)
	select {
	case q.sent <- struct{}{}:
	default:
	}
}

// queuedMessage is a message that counts in a sendQueue for as long as gRPC holds it.
type queuedMessage struct {
	message any
	queue   *sendQueue
}

// codec extends another codec to queuedMessage.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	m, ok := v.(queuedMessage)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	data, err := c.CodecV2.Marshal(m.message)
	if err != nil {
		return nil, err
	}
	m.queue.length.Add(1)
	return append(data, wire.OnSent(m.queue.remove)), nil
}
