package transport

import (
	"sync/atomic"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
)

// sendQueue counts the messages of a call that gRPC has accepted and not yet sent. gRPC does not report
// a send, but it does return sent buffers to their pool. So codec appends an empty buffer to each
// message, and sendQueue is that buffer's mem.BufferPool.
type sendQueue struct {
	length atomic.Int32
	// sent is signalled each time length falls.
	sent chan struct{}
}

var emptyBuffer = make([]byte, 0, 4<<10) // gRPC returns no buffer of a smaller capacity to its pool.

func (q *sendQueue) Get(int) *[]byte {
	q.length.Add(1)
	return &emptyBuffer
}

func (q *sendQueue) Put(*[]byte) {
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
	return append(data, mem.NewBuffer(m.queue.Get(0), m.queue)), nil
}
