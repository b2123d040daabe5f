package transport

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"flightd/internal/fault"
	"flightd/internal/wire"
)

// descriptorField is the number of FlightData.flight_descriptor.
const descriptorField = 1

// RecvMsg releases the memory of the previous message, and reserves that of the next before it reads it.
func (c *call) RecvMsg(m any) error {
	c.received.Release()
	var header [5]byte // A flag for compression, and the length.
	c.beginWait()
	err := c.raw.ReadMessageHeader(header[:])
	c.endWait()
	if err != nil {
		return err
	} else if header[0] != 0 {
		return fault.Invalid("gRPC's compression is not supported; use Arrow's, lz4 or zstd")
	}
	r := &messageReader{call: c, awaited: int(binary.BigEndian.Uint32(header[1:]))}
	defer r.chunk.Close()
	if data, ok := m.(*flight.FlightData); ok {
		return c.receiveData(r, data)
	}
	if r.remaining() > maxRequestBytes {
		return fault.Exhausted("a request may have %d bytes, and this one has %d", maxRequestBytes, r.remaining())
	}
	if err := c.reserveToParse(r.remaining()); err != nil {
		return err
	}
	text := make([]byte, r.remaining())
	if _, err := io.ReadFull(r, text); err != nil {
		return err
	}
	return unmarshal(text, m.(proto.Message))
}

// receiveData decodes a message field by field as it arrives, so that its body is in memory only once.
func (c *call) receiveData(r *messageReader, data *flight.FlightData) error {
	if limit := c.server.memory.MaxBatchBytes(); r.remaining() > limit {
		return fault.Exhausted("a message may have %d bytes (a third of the server's --memory, and under 2 GiB), "+
			"and this one has %d; send smaller batches", limit, r.remaining())
	}
	if r.remaining() > smallMessageBytes {
		if err := c.received.Grow(c.ctx, int64(r.remaining())); err != nil {
			return err
		}
	}
	var otherFields, body []byte
	for r.remaining() > 0 {
		tag, tagErr := binary.ReadUvarint(r)
		size, sizeErr := binary.ReadUvarint(r)
		number, kind := protowire.DecodeTag(tag)
		switch {
		case errors.Join(tagErr, sizeErr) != nil || kind != protowire.BytesType || size > uint64(r.remaining()):
			return fault.Invalid("the message is not a FlightData") // Each of its fields has a length and bytes.
		case number != wire.BodyField && len(otherFields)+int(size) > maxRequestBytes:
			return fault.Exhausted("a message's command, Arrow header and metadata may have %d bytes together", maxRequestBytes)
		case number == descriptorField:
			if err := c.reserveToParse(int(size)); err != nil {
				return err
			}
		}
		var value []byte // A body in an allocation of its own is aligned as Arrow needs.
		if number == wire.BodyField && int(size) <= c.server.memory.MaxPooledBytes() {
			value = *wire.Buffers.Get(int(size))
		} else {
			value = make([]byte, size)
		}
		if _, err := io.ReadFull(r, value); err != nil {
			return err
		}
		if number == wire.BodyField {
			body = value
		} else {
			otherFields = protowire.AppendBytes(protowire.AppendVarint(otherFields, tag), value)
		}
	}
	err := unmarshal(otherFields, data)
	data.DataBody = body
	return err
}

// reserveToParse reserves memory for the parsed form of a request, until the call ends.
func (c *call) reserveToParse(bytes int) error {
	if bytes <= smallMessageBytes {
		return nil
	}
	return c.parsed.Grow(c.ctx, parseFactor*int64(bytes))
}

func unmarshal(text []byte, message proto.Message) error {
	if err := proto.Unmarshal(text, message); err != nil {
		return fault.Invalid("the message is not a valid %s: %v", proto.MessageName(message).Name(), err)
	}
	return nil
}

// chunkBytes is how much is taken from gRPC at once, which widens a smaller flow-control window to that. Its frames
// are still in the processor's cache when they are copied.
const chunkBytes = 512 << 10

// messageReader reads one message in chunks. Each chunk restarts the stall timeout, so a slow client
// can send a large message.
type messageReader struct {
	call *call
	// awaited counts the bytes that are not yet taken from gRPC.
	awaited int
	chunk   mem.Reader
}

func (r *messageReader) remaining() int { return r.awaited + r.chunk.Remaining() }

func (r *messageReader) fill() error {
	if r.chunk.Remaining() > 0 || r.awaited == 0 {
		return nil
	}
	r.call.beginWait()
	defer r.call.endWait()
	chunk, err := r.call.raw.Read(min(r.awaited, chunkBytes))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Invalid("the call ends within a message")
	}
	r.awaited -= chunk.Len()
	r.chunk.Reset(chunk)
	chunk.Free()
	return err
}

func (r *messageReader) Read(into []byte) (int, error) {
	if err := r.fill(); err != nil {
		return 0, err
	}
	return r.chunk.Read(into)
}

func (r *messageReader) ReadByte() (byte, error) {
	if err := r.fill(); err != nil {
		return 0, err
	}
	return r.chunk.ReadByte()
}
