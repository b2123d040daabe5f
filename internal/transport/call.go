package transport

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"flightd/internal/budget"
)

// rawStream is what gRPC's internal stream can do beyond the public interface. The public RecvMsg
// reads a whole message before it tells its size, which is too late to reserve the memory.
type rawStream interface {
	ReadMessageHeader(header []byte) error
	Read(bytes int) (mem.BufferSlice, error)
	// WriteStatus ends the call, cancels its context, and wakes a goroutine that waits for the client.
	WriteStatus(*status.Status) error
}

func rawStreamOf(ctx context.Context) rawStream {
	return grpc.ServerTransportStreamFromContext(ctx).(rawStream)
}

// call is the stream that a handler gets. It reserves memory before it receives a message, and
// records when it waits for its client, so that the server can end it if the client stalls.
type call struct {
	grpc.ServerStream
	raw        rawStream
	server     *server
	connection *connection
	ctx        context.Context

	// received covers the latest message, and parsed covers the parsed form of all the call's requests.
	received, parsed *budget.Reservation
	releaseMemory    func()
	releaseSpillable func()
	queue            sendQueue

	// waitingSince is nil unless the call waits for its client: to read if sending is set, or else to send.
	waitingSince atomic.Pointer[time.Time]
	sending      atomic.Bool
	// stalled says that the server ended the call. It is guarded by connection.mu.
	stalled bool
}

func (s *server) newCall(ctx context.Context, stream grpc.ServerStream) *call {
	c := &call{ServerStream: stream, raw: rawStreamOf(ctx), server: s, connection: s.connectionOf(ctx)}
	c.queue.sent = make(chan struct{}, 1)
	pool := s.memory.Calls
	ctx, c.releaseSpillable = s.memory.Spillable.ForCall(ctx)
	c.ctx, c.releaseMemory = pool.ForCall(ctx)
	c.received, c.parsed = pool.Reserve(c.ctx, budget.Batches), pool.Reserve(c.ctx, budget.Requests)
	c.connection.add(c)
	s.activity.working.Add(1)
	s.metrics.OpenCalls.Inc()
	return c
}

func (c *call) end() {
	c.server.metrics.OpenCalls.Dec()
	c.server.activity.working.Add(-1)
	c.connection.remove(c)
	c.releaseMemory()
	c.releaseSpillable()
}

func (c *call) Context() context.Context { return c.ctx }

func (c *call) SendMsg(m any) error {
	c.sending.Store(true)
	defer c.sending.Store(false)
	c.beginWait()
	defer c.endWait()
	if err := c.ServerStream.SendMsg(queuedMessage{m, &c.queue}); err != nil {
		return err
	}
	// A queued message keeps its whole row group in memory, and the scan may release that memory's
	// reservation once this returns. So if the call holds much, or others wait for memory, it waits
	// until gRPC has sent the message.
	pool := c.server.memory.Calls
	for !c.allSent() && (pool.HeldBy(c.ctx) > pool.Size()/8 || pool.Contended()) {
		select {
		case <-c.queue.sent:
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
	return nil
}

func (c *call) allSent() bool { return c.queue.length.Load() == 0 }

// beginWait and endWait enclose each wait for the client.
func (c *call) beginWait() {
	c.waitingSince.Store(new(time.Now()))
	c.server.activity.beginWait()
}

func (c *call) endWait() {
	c.waitingSince.Store(nil)
	c.server.activity.endWait()
}

func (c *call) waited() time.Duration {
	if since := c.waitingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}
