// Package wire sends Arrow batches over gRPC without copying them.
package wire

import (
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// BodyField is the number of FlightData.data_body.
const BodyField = 1000

// bodyAlignment divides the offset of a body in its message, as it does each buffer's in the body.
const bodyAlignment = 8

type codec struct{ encoding.CodecV2 }

// Codec returns gRPC's protobuf codec, extended to the messages of NewWriter.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(grpcproto.Name)} }

// Outgoing is a FlightData whose body is in pieces. gRPC sends them after SendMsg returns.
type Outgoing struct {
	*flight.FlightData
	Body mem.BufferSlice
}

// Write adds a piece to the body, and keeps it.
func (o *Outgoing) Write(piece []byte) (int, error) {
	o.Body = append(o.Body, mem.SliceBuffer(piece))
	return len(piece), nil
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	o, ok := v.(*Outgoing)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	var bodyPrefix []byte
	if size := o.Body.Len(); size > 0 {
		bodyPrefix = protowire.AppendVarint(protowire.AppendTag(nil, BodyField, protowire.BytesType), uint64(size))
		// Arrow's C++ client uses the body where it lies in the message. Zeros after a flatbuffer are ignored.
		for (proto.Size(o.FlightData)+len(bodyPrefix))%bodyAlignment != 0 {
			o.DataHeader = append(o.DataHeader, 0)
		}
	}
	head, err := proto.Marshal(o.FlightData)
	head = append(head, bodyPrefix...)
	return append(append(make(mem.BufferSlice, 0, len(o.Body)+2), mem.SliceBuffer(head)), o.Body...), err
}
