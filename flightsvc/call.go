package flightsvc

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"flightd/internal/budget"
	"flightd/internal/fault"
)

// transport is what gRPC's own stream can do beyond its public interface. RecvMsg takes in a whole
// message before it tells its size, which is too late to reserve the memory.
type transport interface {
	ReadMessageHeader(header []byte) error
	Read(bytes int) (mem.BufferSlice, error)
	// WriteStatus ends the call, cancels its context and wakes what waits for its client.
	WriteStatus(*status.Status) error
}

// call is a stream that reserves memory before it receives, and does not wait for ever.
type call struct {
	grpc.ServerStream
	limits    *limits
	link      *link
	ctx       context.Context
	transport transport
	// refusal is returned by the first receive, so that it is authenticated and logged as any error.
	refusal error

	// received holds the latest message, and parsed what the call's requests have become.
	received, parsed *budget.Reservation
	releaseMemory    func()
	unsent           unsent

	// waitingSince is nil unless the call waits for its client. sending says what for.
	waitingSince atomic.Pointer[time.Time]
	sending      atomic.Bool
	// stalled is guarded by the link's lock.
	stalled bool
}

func (l *limits) begin(ctx context.Context, stream grpc.ServerStream) *call {
	c := &call{
		ServerStream: stream, limits: l, link: l.linkOf(ctx), transport: grpc.ServerTransportStreamFromContext(ctx).(transport),
		refusal: l.calls.enter("calls"), unsent: unsent{left: make(chan struct{}, 1)},
	}
	pool := l.memory.Calls
	c.ctx, c.releaseMemory = pool.ForCall(ctx)
	c.received, c.parsed = pool.Reserve(c.ctx, budget.Batches), pool.Reserve(c.ctx, budget.Requests)
	c.link.add(c)
	return c
}

func (c *call) end() {
	c.releaseMemory()
	c.limits.calls.leave()
	c.link.remove(c)
}

func (c *call) Context() context.Context { return c.ctx }

func (c *call) SendMsg(m any) error {
	c.sending.Store(true)
	defer c.sending.Store(false)
	defer c.waiting()()
	if err := c.ServerStream.SendMsg(tracked{m, &c.unsent}); err != nil {
		return err
	}
	// A message keeps its whole row group in memory, whose reservation may end once this returns.
	// Where that is much or others want it, the call waits until gRPC has sent the message.
	pool := c.limits.memory.Calls
	for !c.delivered() && (pool.HeldBy(c.ctx) > pool.Size()/8 || pool.Contended()) {
		select {
		case <-c.unsent.left:
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
	return nil
}

// RecvMsg gives up the memory of the message before.
func (c *call) RecvMsg(m any) error {
	if c.refusal != nil {
		return c.refusal
	}
	c.received.Release()
	var header [5]byte
	resume := c.waiting()
	err := c.transport.ReadMessageHeader(header[:])
	resume()
	if err != nil {
		return err
	} else if header[0] != 0 {
		return fault.Invalid("gRPC's compression is not supported; use Arrow's, lz4 or zstd")
	}
	message := &arriving{call: c, awaited: int(binary.BigEndian.Uint32(header[1:]))}
	defer message.piece.Close()
	if data, ok := m.(*flight.FlightData); ok {
		return c.receiveData(message, data)
	}
	if message.Len() > maxRequestBytes {
		return fault.Exhausted("a request may have %d bytes, and this one has %d", maxRequestBytes, message.Len())
	}
	if err := c.parsing(message.Len()); err != nil {
		return err
	}
	text := make([]byte, message.Len())
	if _, err := io.ReadFull(message, text); err != nil {
		return err
	}
	return unmarshal(text, m.(proto.Message))
}

func (c *call) receiveData(message *arriving, data *flight.FlightData) error {
	if message.Len() > c.limits.batchBytes {
		return fault.Exhausted("a message may have %d bytes (a third of the server's --memory, and under 2 GiB), "+
			"and this one has %d; send smaller batches", c.limits.batchBytes, message.Len())
	}
	if message.Len() > smallRequestBytes {
		if err := c.received.Grow(c.ctx, int64(message.Len())); err != nil {
			return err
		}
	}
	return readFlightData(message, data, c.parsing)
}

// parsing reserves what a request becomes, until the call ends.
func (c *call) parsing(bytes int) error {
	if bytes <= smallRequestBytes {
		return nil
	}
	return c.parsed.Grow(c.ctx, parseFactor*int64(bytes))
}

func (c *call) waiting() (resume func()) {
	c.waitingSince.Store(new(time.Now()))
	return func() { c.waitingSince.Store(nil) }
}

// arriving reads one message a piece at a time. Each piece shows that the client is alive.
type arriving struct {
	call    *call
	awaited int
	piece   mem.Reader
}

func (a *arriving) Len() int { return a.awaited + a.piece.Remaining() }

func (a *arriving) fill() error {
	if a.piece.Remaining() > 0 || a.awaited == 0 {
		return nil
	}
	defer a.call.waiting()()
	piece, err := a.call.transport.Read(min(a.awaited, max(1<<20, 2*a.call.limits.window)))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Invalid("the call ends within a message")
	}
	a.awaited -= piece.Len()
	a.piece.Reset(piece)
	piece.Free()
	return err
}

func (a *arriving) Read(into []byte) (int, error) {
	if err := a.fill(); err != nil {
		return 0, err
	}
	return a.piece.Read(into)
}

func (a *arriving) ReadByte() (byte, error) {
	if err := a.fill(); err != nil {
		return 0, err
	}
	return a.piece.ReadByte()
}
