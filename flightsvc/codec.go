package flightsvc

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// bodyField is the number of FlightData.data_body.
const bodyField = 1000

// codec is gRPC's protobuf codec, but it copies the body of a FlightData once on the way in
// and not at all on the way out.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

// outgoing is a FlightData whose body is in pieces. They must never change, since gRPC sends
// them after SendMsg returns.
type outgoing struct {
	*flight.FlightData
	body mem.BufferSlice
}

// Write adds a piece to the body, and keeps it.
func (o *outgoing) Write(piece []byte) (int, error) {
	o.body = append(o.body, mem.SliceBuffer(piece))
	return len(piece), nil
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	o, ok := v.(*outgoing)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	head, err := proto.Marshal(o.FlightData)
	if size := o.body.Len(); size > 0 {
		head = protowire.AppendVarint(protowire.AppendTag(head, bodyField, protowire.BytesType), uint64(size))
	}
	return append(mem.BufferSlice{mem.SliceBuffer(head)}, o.body...), err
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	message, ok := v.(*flight.FlightData)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	reader := data.Reader()
	defer reader.Close()
	var rest, body []byte
	for reader.Remaining() > 0 {
		tag, tagErr := binary.ReadUvarint(reader)
		size, sizeErr := binary.ReadUvarint(reader)
		number, kind := protowire.DecodeTag(tag)
		if errors.Join(tagErr, sizeErr) != nil || kind != protowire.BytesType || size > uint64(reader.Remaining()) {
			return c.CodecV2.Unmarshal(data, v) // Every field of FlightData is a run of bytes.
		}
		value := make([]byte, size) // On its own, a body is aligned as Arrow wants.
		if _, err := io.ReadFull(reader, value); err != nil {
			return err
		}
		if number == bodyField {
			body = value
		} else {
			rest = protowire.AppendBytes(protowire.AppendVarint(rest, tag), value)
		}
	}
	err := proto.Unmarshal(rest, message)
	message.DataBody = body
	return err
}
