package flightsvc

import (
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"flightd/internal/fault"
	"flightd/internal/wire"
)

// descriptorField is the number of FlightData.flight_descriptor.
const descriptorField = 1

// codec is wire's, but it also tells when a tracked message has left.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{wire.Codec()} }

// tracked is a message that counts as unsent for as long as gRPC holds it.
type tracked struct {
	message any
	unsent  *unsent
}

// unsent counts messages. It poses as the pool of an empty buffer that ends each of them, since
// gRPC says in no other way that a message has left.
type unsent struct {
	atomic.Int32
	// left is signalled after a message has left.
	left chan struct{}
}

var lastBuffer = make([]byte, 0, 4<<10) // gRPC returns no smaller one to its pool.

func (u *unsent) Get(int) *[]byte {
	u.Add(1)
	return &lastBuffer
}

func (u *unsent) Put(*[]byte) {
	u.Add(-1)
	select {
	case u.left <- struct{}{}:
	default:
	}
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	t, ok := v.(tracked)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	data, err := c.CodecV2.Marshal(t.message)
	if err != nil {
		return nil, err
	}
	return append(data, mem.NewBuffer(t.unsent.Get(0), t.unsent)), nil
}

// encoded is a message that is being received.
type encoded interface {
	io.Reader
	io.ByteReader
	// Len returns how much is left.
	Len() int
}

// readFlightData decodes a message as it arrives, so that its body is in memory once.
// It calls parsing with the size of a descriptor, before it reads that.
func readFlightData(from encoded, message *flight.FlightData, parsing func(bytes int) error) error {
	var rest, body []byte
	for from.Len() > 0 {
		tag, tagErr := binary.ReadUvarint(from)
		size, sizeErr := binary.ReadUvarint(from)
		number, kind := protowire.DecodeTag(tag)
		switch {
		case errors.Join(tagErr, sizeErr) != nil || kind != protowire.BytesType || size > uint64(from.Len()):
			return fault.Invalid("the message is not a FlightData") // All its fields are runs of bytes.
		case number != wire.BodyField && len(rest)+int(size) > maxRequestBytes:
			return fault.Exhausted("a message's command, Arrow header and metadata may have %d bytes together", maxRequestBytes)
		case number == descriptorField:
			if err := parsing(int(size)); err != nil {
				return err
			}
		}
		value := make([]byte, size) // On its own, a body is aligned as Arrow wants.
		if _, err := io.ReadFull(from, value); err != nil {
			return err
		}
		if number == wire.BodyField {
			body = value
		} else {
			rest = protowire.AppendBytes(protowire.AppendVarint(rest, tag), value)
		}
	}
	err := unmarshal(rest, message)
	message.DataBody = body
	return err
}

func unmarshal(text []byte, message proto.Message) error {
	if err := proto.Unmarshal(text, message); err != nil {
		return fault.Invalid("the message is not a valid %s: %v", proto.MessageName(message).Name(), err)
	}
	return nil
}
